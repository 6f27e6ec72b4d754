#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "runtimes/hotspot/objects.h"
#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// The JVM's threads that can run Java code, by the ids that hotstack knows them by.
class Threads {
 public:
  explicit Threads(Vm& vm) : vm_(vm), objects_(vm) {}

  // The address of its JavaThread.
  std::optional<Address> find(pid_t tid);
  // "" if the JVM has no name for it, or that could never be read.
  std::string name_of(const MixedStack& stack);
  void forget(pid_t tid) {
    known_.erase(tid);
    others_.erase(tid);
  }

 private:
  struct Thread {
    Address address;
    Evidence identity;
    std::string name;
    std::optional<Evidence> name_evidence;
  };

  // One that runs no Java code, as a collector's.
  struct Other {
    std::string name;
    int tries = 0;
  };

  void read_list();
  std::string name_of_other(const MixedStack& stack) const;

  Vm& vm_;
  Objects objects_;
  std::unordered_map<pid_t, Thread> known_;
  std::unordered_map<pid_t, Other> others_;
  std::unordered_map<pid_t, Address> listed_;  // by the ids that the JVM knows
  Evidence list_evidence_;
  Instant list_expires_;
};

}  // namespace hotstack::hotspot
