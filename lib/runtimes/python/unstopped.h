// Python's calls for a snapshot from perf events, which holds nothing but the native stack and is
// some milliseconds old.
#pragma once

#include "runtimes/python/call_namer.h"
#include "runtimes/python/frames.h"
#include "runtimes/python/interleave.h"

namespace hotstack::python {

// Reads the calls of a thread that is running, several times over, and keeps the callers on which
// all readings agree. Their unsettled code objects go into `codes`.
Calls read_running(const Layout& layout, const TargetMemory& target, std::span<const State> states,
                   size_t most, const Settled& settled, CopiedMemory& codes);

// Whether the native stack was taken while each entry into the interpreter stood at the same
// instruction as in `calls`.
bool stood_at(std::span<const Call> calls, const EvalLoop& loop, const MixedStack& stack);

}  // namespace hotstack::python
