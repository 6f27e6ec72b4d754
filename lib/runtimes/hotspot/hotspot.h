#pragma once

#include <memory>

#include "runtimes/runtime.h"

namespace hotstack {

// OpenJDK's virtual machine, in libjvm.so.
std::unique_ptr<Runtime> detect_hotspot(RuntimeHost& host, MappedModule& module);

}  // namespace hotstack
