#pragma once

#include <functional>

#include "os/clock.h"

namespace hotstack {

// Calls `work`, and jumps out of it once it has used `limit` of CPU time, so it must hold no lock
// and own no memory. Returns the time that it used: `limit` if it was cut short.
Nanos run_with_cpu_limit(Nanos limit, const std::function<void()>& work);

}  // namespace hotstack
