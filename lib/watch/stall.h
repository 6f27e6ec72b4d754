#pragma once

#include <map>

#include "profile/profile.h"

namespace hotstack {

// Tells for how long a job has made no progress. docs/watch.md says what counts as that.
class StallClock {
 public:
  // Takes ever later profiles of one recording, each with all that is new since the one before.
  Nanos advance(const Profile& profile);

 private:
  Nanos seen_until_{};
  Nanos progress_{};                   // the time of the latest
  uint64_t missed_ticks_ = 0;          // until then
  std::map<pid_t, Nanos> socket_cpu_;  // of the last run of each thread that waits on a socket
};

}  // namespace hotstack
