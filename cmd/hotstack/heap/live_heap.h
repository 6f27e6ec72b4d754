#pragma once

#include <vector>

#include "heap/output/outcome.h"
#include "record/options.h"
#include "target/target.h"

namespace hotstack {

// Of the one process in `targets`, and with its growth if `options` has a duration. It shows its
// progress, and a signal ends it with what is known by then.
heap::Outcome examine_live_heap(std::vector<Target> targets, const RecordOptions& options);

}  // namespace hotstack
