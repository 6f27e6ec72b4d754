#include "runtimes/python/thread_states.h"

#include <set>

#include "runtimes/python/reading.h"

namespace hotstack::python {

std::vector<State> list_states(const Layout& layout, const ReadBytes& read, size_t most,
                               pid_t until) {
  constexpr size_t kMostInterpreters = 256;
  const auto pointer = [&](Address at) { return pointer_in(read(at, sizeof at), 0); };
  const Address runtime = layout.variables.runtime;
  std::vector<State> states;
  std::set<Address> seen{Address{}};
  Address interpreter = pointer(runtime + layout.first_interpreter);
  for (size_t i = 0; i < kMostInterpreters && seen.insert(interpreter).second; ++i) {
    const Address gil = layout.minor == 11 ? runtime + layout.interpreter.gil
                                           : pointer(interpreter + layout.interpreter.gil);
    Address state = pointer(interpreter + layout.interpreter.first_thread);
    for (size_t count = 0; count < most && seen.insert(state).second; ++count) {
      const std::string bytes = read(state, layout.thread_size());
      if (pointer_in(bytes, layout.thread.interpreter) != interpreter) break;
      const pid_t tid = value_in<pid_t>(bytes, layout.thread.id).value_or(0);
      states.push_back({state, interpreter, gil, tid});
      if (until != 0 && tid == until) break;
      state = pointer_in(bytes, layout.thread.next);
    }
    interpreter = pointer(interpreter + layout.interpreter.next);
  }
  return states;
}

}  // namespace hotstack::python
