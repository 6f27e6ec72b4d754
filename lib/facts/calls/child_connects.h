#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "capture/perf/perf_stream.h"
#include "facts/calls/turns.h"
#include "profile/process_facts.h"

namespace hotstack {

// How the connections end that a script's commands try to make. Such a command is gone before it
// can be sampled, so it inherits tracepoints. They make each fork a little dearer, and so are there
// only while the script runs `sleep`.
class ChildConnects {
 public:
  explicit ChildConnects(pid_t script) : script_(script) {}

  void saw_children(const std::vector<Peer>& children);
  // One for each child and address since the last reading. Times count from `start`.
  std::vector<CallTally> read(Instant start);

 private:
  void begin();
  void note_attempt(pid_t child, std::string address);

  const pid_t script_;
  Instant until_;
  bool refused_ = false;
  Turns::Turn turn_;  // few scripts are traced at a time
  std::vector<std::unique_ptr<PerfStream>> streams_;
  std::map<pid_t, std::string> trying_;  // by child, the address; empty if in doubt
  std::set<std::pair<pid_t, std::string>> counted_;
};

}  // namespace hotstack
