#pragma once

#include <span>

#include "analyze/jobs/classes.h"
#include "formats/text/page.h"

namespace hotstack {

// The first `most` classes, a line each.
void print_classes(const Profile& profile, std::span<const ProcessClass> classes, size_t most,
                   TextPage& page);

}  // namespace hotstack
