#pragma once

#include "runtimes/language.h"

namespace hotstack {

inline constexpr FrameKind kPythonFrame = frame_kind("python");

// CPython, in a libpython or linked into the program.
extern const Language kPython;

}  // namespace hotstack
