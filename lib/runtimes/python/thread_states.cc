#include "runtimes/python/thread_states.h"

#include <set>

#include "runtimes/interpreter_reading.h"

namespace hotstack::python {
namespace {

// Before 3.11 only the C library has the kernel's id, in what a pthread_t points to. musl's
// structure begins with a pointer to itself and two links. glibc's points to itself twice on
// x86-64, and not at all on aarch64.
pid_t tid_of_pthread(Address pthread, const ReadBytes& read) {
  constexpr size_t kMuslTid = by_machine(48, 32);
  const std::string bytes = read(pthread, kGlibcThreadIdOffset + sizeof(pid_t));
  const bool has_self = pointer_in(bytes, 0) == pthread;
  const bool glibc = by_machine(
      has_self && pointer_in(bytes, 16) == pthread && pointer_in(bytes, 24) != pthread, !has_self);
  if (!glibc && !has_self) return 0;
  return value_in<pid_t>(bytes, glibc ? kGlibcThreadIdOffset : kMuslTid).value_or(0);
}

}  // namespace

bool is_current(const Layout& layout, const State& state, std::string_view bytes) {
  return pointer_in(bytes, layout.thread.interpreter) == state.interpreter &&
         (layout.thread.id == 0 ? pointer_in(bytes, layout.thread.ident) == state.ident
                                : value_in<pid_t>(bytes, layout.thread.id) == state.tid);
}

std::vector<State> list_states(const Layout& layout, const ReadBytes& read, size_t most,
                               pid_t until) {
  constexpr size_t kMostInterpreters = 256;
  const auto pointer = [&](Address at) { return pointer_in(read(at, sizeof at), 0); };
  const Address runtime = layout.variables.runtime;
  std::vector<State> states;
  std::set<Address> seen{Address{}};
  Address interpreter = pointer(runtime + layout.first_interpreter);
  for (size_t i = 0; i < kMostInterpreters && seen.insert(interpreter).second; ++i) {
    // A free-threaded build puts a word before the lock, which tells whether it is in use.
    const Address gil = layout.minor <= 11 ? runtime + layout.interpreter.gil
                                           : pointer(interpreter + layout.interpreter.gil) +
                                                 (layout.wider != 0 ? 8 : 0);
    Address state = pointer(interpreter + layout.interpreter.first_thread);
    for (size_t count = 0; count < most && seen.insert(state).second; ++count) {
      const std::string bytes = read(state, layout.thread_size());
      if (pointer_in(bytes, layout.thread.interpreter) != interpreter) break;
      const Address ident = pointer_in(bytes, layout.thread.ident);
      const pid_t tid = layout.thread.id == 0
                            ? tid_of_pthread(ident, read)
                            : value_in<pid_t>(bytes, layout.thread.id).value_or(0);
      states.push_back({state, interpreter, gil, tid, ident});
      if (until != 0 && tid == until) break;
      state = pointer_in(bytes, layout.thread.next);
    }
    interpreter = pointer(interpreter + layout.interpreter.next);
  }
  return states;
}

}  // namespace hotstack::python
