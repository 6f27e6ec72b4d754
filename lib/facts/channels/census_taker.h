#pragma once

#include <map>
#include <span>
#include <vector>

#include "facts/channels/far_ends.h"

namespace hotstack {

// What the censuses of all processes share. It is used only in calls that `hazard` guards.
struct Surroundings {
  Hazard hazard{std::chrono::milliseconds(200)};
  HolderIndex holders;
  std::map<uint64_t, SocketTable> sockets;  // by network namespace
  Instant sockets_read{};
};

// A call in which a thread was seen last.
struct LatestCall {
  SeenWait seen;
  // It returns at once each time, so that the thread is not to be found asleep in it.
  bool repeats = false;
};

// Takes the censuses of one process's descriptors.
class CensusTaker {
 public:
  struct Taken {
    DescriptorCensus census;
    std::vector<pid_t> leads;  // the processes that it waits for, or that wait for it
  };

  // With `follow` it looks for the other ends. A process that is `busy` waits for its peers only
  // briefly, as a rule, so it is then followed only where one wait has lasted.
  Taken take(ProcessAccess& process, std::span<const LatestCall> calls, Nanos now, bool follow,
             bool busy, Surroundings& around);

 private:
  OpenFiles files_;
  uint32_t fewest_children_ = UINT32_MAX;  // live or ended
};

}  // namespace hotstack
