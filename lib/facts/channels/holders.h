#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "profile/channel.h"

namespace hotstack {

// Finds who has a pipe, socket or file open. The kernel keeps no such list, so this reads the
// descriptors of every process, and no more often than leaves that a small share of a CPU.
class HolderIndex {
 public:
  // The descriptors whose link reads as `link`; for a file, those with the same last part of the
  // path, since each mount namespace has its own. `since` is when the thing was first seen, and
  // processes with ids near `near` are searched first.
  std::vector<Peer> find(std::string_view link, Instant since, pid_t near);
  // Whether the latest search could read all processes.
  bool complete() const { return complete_; }

 private:
  struct Entry {
    size_t key = 0;
    pid_t pid = 0;
    int fd = 0;
    auto operator<=>(const Entry&) const = default;
  };

  void scan(pid_t near);

  std::vector<Entry> entries_;  // sorted
  Instant scanned_{};
  Nanos cost_{};
  bool complete_ = false;
};

// What `find` gives may be a second old.
bool still_holds(const Peer& holder, std::string_view link);
// With the name that the process has now.
Peer peer_named(pid_t pid, int fd = -1);

}  // namespace hotstack
