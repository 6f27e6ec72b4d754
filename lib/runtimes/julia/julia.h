#pragma once

#include "runtimes/runtime.h"

namespace hotstack {

std::unique_ptr<Runtime> detect_julia(RuntimeHost& host, MappedModule& module);

}  // namespace hotstack
