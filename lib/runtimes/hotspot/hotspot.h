#pragma once

#include "runtimes/language.h"

namespace hotstack {

inline constexpr FrameKind kJavaFrame = frame_kind("java");

// OpenJDK's virtual machine, in libjvm.so. Its frames' functions read pkg.Class.method.
extern const Language kHotSpot;

}  // namespace hotstack
