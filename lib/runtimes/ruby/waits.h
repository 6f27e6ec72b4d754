#pragma once

#include <functional>
#include <map>

#include "runtimes/ruby/calls.h"

namespace hotstack::ruby {

// What Ruby's threads wait for, and who holds it.
class ThreadWaits {
 public:
  // The id of the kernel's thread that runs one of Ruby's, or none.
  using Ids = std::function<std::vector<uint64_t>(Address thread)>;

  std::optional<RuntimeWait> wait_of(const Vm& vm, pid_t tid, const FiberReader& waiter,
                                     Reading& reading, const Ids& ids);
  void forget(pid_t tid) { gvl_marks_.erase(tid); }

 private:
  std::optional<RuntimeWait> wait_for_gvl(const Vm& vm, pid_t tid, Address waiter, Reading& reading,
                                          const Ids& ids);

  std::map<pid_t, size_t> gvl_marks_;  // of the holder, when each waiter was last asked about
};

}  // namespace hotstack::ruby
