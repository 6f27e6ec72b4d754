#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "os/clock.h"
#include "profile/stack_table.h"
#include "profile/values.h"

namespace hotstack {

// Some hits under one stack. A stack may have several of these.
struct HitTally {
  StackId stack{};
  uint64_t size = 0;  // that the calls asked for, if the probe is on an allocator for that purpose
  uint64_t count = 0;

  bool operator==(const HitTally&) const = default;
};

// One call or write.
struct ProbeHit {
  Nanos time{};
  pid_t pid = 0;
  pid_t tid = 0;
  std::string thread;  // its name; empty if it had ended before that could be read
  StackId stack{};
  // Only if values were asked for: the argument registers, or what the variable holds; and what
  // debug information tells.
  std::vector<NamedValue> raw;
  std::vector<FrameValues> frames;

  bool operator==(const ProbeHit&) const = default;
};

// What a hardware breakpoint on one function or variable has seen, in all the targets.
struct Probe {
  std::string name;
  bool writes = false;   // it is on a variable
  std::string module;    // the name of the file that has it, if one has
  bool partial = false;  // some calls do not pass it, or came before it was there
  uint64_t hits = 0;     // every one while it was on
  uint64_t lost = 0;     // those of them whose stacks were not kept
  Nanos on{};
  Nanos off{};  // to spare the target
  std::vector<HitTally> tallies;
  std::vector<ProbeHit> listed;  // for --print, and in an incident

  bool operator==(const Probe&) const = default;
};

}  // namespace hotstack
