#pragma once

#include "runtimes/julia/heap.h"
#include "runtimes/julia/landmarks.h"

namespace hotstack::julia {

// Notes whether the thread collects garbage. Where it entered the compiler, its stack gains frames
// that name the method and the phase.
void note_activity(MixedStack& stack, const Landmarks& landmarks, Heap& heap, RuntimeHost& host);

}  // namespace hotstack::julia
