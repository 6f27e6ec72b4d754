#pragma once

#include "runtimes/language.h"

namespace hotstack {

inline constexpr FrameKind kJuliaFrame = frame_kind("julia");

extern const Language kJulia;

}  // namespace hotstack
