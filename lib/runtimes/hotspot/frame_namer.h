#pragma once

#include "runtimes/hotspot/anchor.h"
#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// Puts methods and the names of stubs in the stead of the frames of generated code. Returns false
// if some frame's method failed a check; that frame is named after its kind of code.
bool name_frames(Jvm& jvm, const Anchors& anchors, MixedStack& stack);

}  // namespace hotstack::hotspot
