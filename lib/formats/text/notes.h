#pragma once

#include "formats/text/page.h"

namespace hotstack {

// What language runtimes told of their threads: a paragraph for each activity, such as holding
// the GIL, with the threads that were found at it.
void print_notes(const Profile& profile, TextPage& page);

}  // namespace hotstack
