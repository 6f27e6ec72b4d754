#pragma once

#include <span>
#include <vector>

#include "runtimes/python/frames.h"
#include "runtimes/runtime.h"

namespace hotstack::python {

struct CallLocals {
  Frame frame;
  std::vector<NamedValue> variables;
  std::string lack;  // see FrameValues
};

// The arguments and variables of each call that is shown, as they are now. A thread may be held
// meanwhile, so this reads a bounded number of pages.
std::vector<CallLocals> read_locals(const Layout& layout, const TargetMemory& memory,
                                    std::span<const Call> calls);

// The same for a thread that runs on. Only what reads the same twice is given, and is marked.
std::vector<CallLocals> read_moving_locals(const Layout& layout, const TargetMemory& memory,
                                           std::span<const Call> calls);

}  // namespace hotstack::python
