#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <vector>

#include "os/clock.h"

namespace hotstack {

// Tells a signal for this process alone from one for its whole process group or cgroup. Nothing in
// a signal says how it was aimed, so a child that does nothing stands witness.
class SignalWitness {
 public:
  struct Verdict {
    int signal = 0;
    bool for_all = false;
  };

  SignalWitness() { post(); }
  SignalWitness(const SignalWitness&) = delete;
  ~SignalWitness();

  // Takes note of a signal that has reached this process.
  void ask_about(int signal);
  bool undecided() const { return !asked_.empty(); }
  // Those that can be told by now, but for `withheld`.
  std::vector<Verdict> take_verdicts(int withheld = 0);

 private:
  void post();
  bool saw(int signal);

  pid_t child_ = 0;
  uint64_t seen_ = 0;  // by the children before it, as a mask
  std::map<int, Instant> asked_;
};

}  // namespace hotstack
