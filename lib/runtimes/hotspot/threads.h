#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtimes/hotspot/heap/objects.h"
#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// The JVM's threads that can run Java code, by the ids that hotstack knows them by.
class Threads {
 public:
  Threads(Vm& vm, Objects& objects) : vm_(vm), objects_(objects) {}

  // The address of its JavaThread.
  std::optional<Address> find(pid_t tid);
  // The JavaThreads, each with the id that the process knows it by. Any may have ended meanwhile.
  const std::map<Address, pid_t>& all();
  // The id of a JavaThread, if that is one.
  std::optional<pid_t> id_of(Address java_thread, Evidence& evidence);
  // The java.lang.Thread of a JavaThread.
  Object object_of(Address java_thread, Evidence& evidence);
  // The virtual thread that it carries, or else the same.
  Object mounted_on(Address java_thread, Evidence& evidence);
  // The JavaThread that runs a java.lang.Thread; null if none does.
  Address runner_of(const Object& thread, Evidence& evidence);
  // 0 unless it is a virtual thread.
  uint64_t virtual_id_of(const Object& thread);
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

  std::vector<Address> read_array(Evidence& evidence) const;
  std::vector<Address> read_chain(Evidence& evidence) const;
  void read_list();
  void check_list();
  std::string name_of_other(const MixedStack& stack) const;

  Vm& vm_;
  Objects& objects_;
  std::unordered_map<pid_t, Thread> known_;
  std::unordered_map<pid_t, Other> others_;
  std::unordered_map<pid_t, Address> listed_;  // by the ids that the JVM knows
  std::map<Address, pid_t> all_;
  Evidence list_evidence_;
  Instant list_checked_;
  Instant list_expires_;
};

}  // namespace hotstack::hotspot
