#pragma once

#include <span>
#include <vector>

#include "runtimes/python/reading.h"
#include "runtimes/python/thread_states.h"

namespace hotstack::python {

// A call of a Python function that has not returned.
struct Call {
  Address frame;
  Address code;
  Address instruction;
  // A local variable of the native call of the interpreter that runs it. Null if the walk ended
  // before it came to that.
  Address anchor;

  bool operator==(const Call&) const = default;
};

// What a thread's states tell of it.
struct Calls {
  std::vector<Call> calls;  // innermost first
  bool found = false;       // some state was still the thread's
  bool sound = true;        // false if it was in the middle of a change, or is not what we expect
  bool holds_gil = false;
  bool shortened = false;  // it was in further calls, which ended while they were read
};

// Walks up to `most` frames of each state.
Calls read_calls(const Layout& layout, Reading& reading, std::span<const State> states,
                 size_t most);

// What the next read_calls is likely to want, after one that found `last`.
std::vector<AddressRange> likely_ranges(const Layout& layout, std::span<const State> states,
                                        std::span<const Call> last);

}  // namespace hotstack::python
