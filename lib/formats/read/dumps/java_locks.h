#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

// Who holds and who wants which lock in the last of a file's Java dumps. The collector moves
// objects, so an address means nothing in another dump.
class JavaLocks {
 public:
  // A line such as `- locked <0x10>`, of the thread that is being read.
  void add(std::string_view verb, uint64_t lock);
  // That thread has this index in the profile. A dump ends where a thread comes again.
  void end_thread(size_t thread, bool timed);
  void drop_thread() { reading_ = {}; }
  // Records each wait for a lock with a known owner as one for a mutex, so that deadlocks are
  // found.
  void add_waits_to(Profile& profile) const;

 private:
  struct Locks {
    std::vector<uint64_t> held;
    uint64_t wanted = 0;
    uint64_t released = 0;  // by Object.wait; the dump still says "locked"
    bool timed = false;
  };

  Locks reading_;
  std::map<size_t, Locks> threads_;
};

}  // namespace hotstack
