#pragma once

#include <map>
#include <optional>

#include "runtimes/hotspot/virtual/containers.h"
#include "runtimes/hotspot/waits/monitors.h"

namespace hotstack::hotspot {

// Turns virtual threads into tasks. One that is mounted gets no stack: its carrier has that.
class VirtualThreads {
 public:
  explicit VirtualThreads(Jvm& jvm) : jvm_(jvm), containers_(jvm), monitors_(jvm) {}

  void call_roll(TaskRoll& roll);

 private:
  enum class State : uint8_t { parked, blocked, in_object_wait, ended };
  struct Meaning {
    State state;
    bool timed;
  };

  void learn_states(JavaClass& type);
  // Nothing for one that has ended.
  std::optional<SeenTask> read(const Object& thread, Evidence& evidence);
  RuntimeWait wait_in(const Meaning& meaning, Sign sign, const Object& thread, Evidence& evidence);

  Jvm& jvm_;
  Containers containers_;
  Monitors monitors_;
  std::map<int32_t, Meaning> states_;  // in any other, it runs or could
};

}  // namespace hotstack::hotspot
