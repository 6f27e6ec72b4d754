#pragma once

#include <functional>
#include <optional>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// How a wait names the java.lang.Thread that holds a lock; 0 if it cannot.
using HolderId = std::function<uint64_t(const Object& thread)>;

// The wait of a java.lang.Thread in LockSupport.park, by the object that it gave as its blocker.
std::optional<RuntimeWait> wait_of_parked(Jvm& jvm, const Object& thread, bool timed,
                                          const HolderId& id_of, Evidence& evidence);

}  // namespace hotstack::hotspot
