#pragma once

#include <span>
#include <vector>

#include "runtimes/interpreter_reading.h"
#include "runtimes/python/thread_states.h"

namespace hotstack::python {

// A call of a Python function that has not returned.
struct Call {
  Address frame;
  Address code;
  Address instruction;  // as if in `code`, also where the instructions are kept elsewhere
  // A local variable of the native call of the interpreter that runs it. Null if the walk ended
  // before it came to that, and before 3.11.
  Address anchor;

  bool operator==(const Call&) const = default;
};

// From 3.14, what a frame refers to has flags in its lowest bits.
inline Address untagged(Address reference) { return {reference.value & ~uint64_t{3}}; }

// `bytes` are the frame's.
Call call_in(const Layout& layout, Address frame, std::string_view bytes,
             const std::function<Address(Address)>& pointer_at);
uint64_t instruction_index(const Layout& layout, const Call& call);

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
