// Seeing from outside how far a profile has got, so that no test waits for a fixed time.
#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "support/hotstack.h"

namespace hotstack::test {

// Waits until that many threads are asleep.
void await_sleepers(const Child& process, size_t count);
// The numbers that a target prints after "counts" when it gets a line of input.
std::vector<long> ask_counts(Child& target, const std::string& line = "\n");
// Waits until no thread has a tracer.
bool is_let_go(const Child& process);

// hotstack with no time limit, writing folded stacks.
class Profiler : public Child {
 public:
  explicit Profiler(const Arguments& arguments, const std::function<void()>& prepare = {});

  // Waits until it has one.
  pid_t worker() const;
  // Waits until the worker has that many files open whose names end so.
  void await_open(std::string_view ending, size_t count) const;
  // Waits until no thread of the worker runs, as between two ticks.
  void await_rest() const;
  // Waits until the thread named "busy", which never sleeps, has been stopped that often more.
  void await_stops(const Child& target, uint64_t count) const;
  // Ends the sampling. Throws unless there is a result.
  Folded interrupt(int number = SIGINT);
};

}  // namespace hotstack::test
