#pragma once

#include "runtimes/runtime.h"

namespace hotstack::python {

// CPython, in a libpython or linked into the program.
std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module);

}  // namespace hotstack::python
