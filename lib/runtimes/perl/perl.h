#pragma once

#include "runtimes/language.h"

namespace hotstack {

inline constexpr FrameKind kPerlFrame = frame_kind("perl");

// Perl, linked into the program or as a library.
extern const Language kPerl;

}  // namespace hotstack
