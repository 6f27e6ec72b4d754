#pragma once

#include <optional>
#include <unordered_set>

#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/waits/monitors.h"

namespace hotstack::hotspot {

// What sleeping Java threads wait for. The JVM runs on meanwhile, so an answer is given only if
// all that it rests on is still there at the end.
class Waits {
 public:
  explicit Waits(Jvm& jvm) : jvm_(jvm), monitors_(jvm) {}

  // Only its frames tell Thread.join from any other Object.wait on a Thread.
  void note_stack(const MixedStack& stack);
  std::optional<RuntimeWait> of(pid_t tid);
  void forget(pid_t tid) { joining_.erase(tid); }

 private:
  std::optional<RuntimeWait> read(pid_t tid, Address thread, Evidence& evidence);
  std::optional<RuntimeWait> in_object_wait(pid_t tid, Address monitor, Evidence& evidence);

  Jvm& jvm_;
  Monitors monitors_;
  std::unordered_set<pid_t> joining_;
};

}  // namespace hotstack::hotspot
