#pragma once

#include <map>
#include <string>

#include "os/clock.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/thread_states.h"

namespace hotstack::python {

// The names that `threading` has for threads. All are read together: about once a second, and
// sooner for a new thread.
class ThreadNames {
 public:
  // Empty for the main thread and for those that C code made, unless the program has named them.
  std::string name_of(const Layout& layout, const TargetMemory& memory, const State& state);
  void forget(pid_t tid) { known_.erase(tid); }

 private:
  struct Known {
    std::string name;
    int tries_left = 4;  // a new thread has yet to enter itself
  };

  void read_all(Objects& objects, Address interpreter);

  ImportedModule threading_{"threading"};
  std::map<pid_t, Known> known_;
  Instant rested_{};
  Instant stale_{};
};

}  // namespace hotstack::python
