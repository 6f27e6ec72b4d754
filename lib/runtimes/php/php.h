#pragma once

#include "runtimes/language.h"

namespace hotstack {

inline constexpr FrameKind kPhpFrame = frame_kind("php");

// PHP, linked into the program or as a library.
extern const Language kPhp;

}  // namespace hotstack
