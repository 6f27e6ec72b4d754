#pragma once

#include <optional>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// The wait of a JavaThread in LockSupport.park, by the object that it gave as its blocker.
std::optional<RuntimeWait> wait_of_parked(Jvm& jvm, Address thread, bool timed, Evidence& evidence);

}  // namespace hotstack::hotspot
