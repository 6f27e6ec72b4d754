#include "runtimes/python/thread_states.h"

#include <set>

#include "runtimes/interpreter_reading.h"

namespace hotstack::python {
namespace {

// Before 3.11 only the C library has the kernel's id, in what a pthread_t points to. glibc's
// structure begins with a header that points to itself twice; musl's has two links there.
pid_t tid_of_pthread(Address pthread, const ReadBytes& read) {
  constexpr size_t kGlibcTid = 720;
  constexpr size_t kMuslTid = 48;
  const std::string bytes = read(pthread, kGlibcTid + sizeof(pid_t));
  if (pointer_in(bytes, 0) != pthread) return 0;
  const bool glibc = pointer_in(bytes, 16) == pthread && pointer_in(bytes, 24) != pthread;
  return value_in<pid_t>(bytes, glibc ? kGlibcTid : kMuslTid).value_or(0);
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
