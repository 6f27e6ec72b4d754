#pragma once

#include <optional>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// The JVM makes `thread` wait on `monitor`, which is that of `lock`. Nothing unless that is for
// another thread to finish a class's static initializer.
std::optional<RuntimeWait> wait_for_initialization(Jvm& jvm, Address thread, Address monitor,
                                                   const Object& lock, Evidence& evidence);

}  // namespace hotstack::hotspot
