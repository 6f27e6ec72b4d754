// What the worker tells the front. Processes and threads are each numbered from 0
// in the order in which one worker first speaks of them; ticks count on from worker to worker.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "capture/caught.h"
#include "os/clock.h"
#include "os/tasks/ending.h"
#include "probe/events.h"
#include "profile/profile.h"
#include "walk/events.h"

namespace hotstack::message {

struct Tick {
  Nanos time{};  // since the start
  // The ticks that were left out before this one.
  uint64_t missed = 0;
  uint64_t spared = 0;
};

// Sent again when it changes.
struct ProcessSeen {
  uint32_t index = 0;
  Process process;
  bool followed = false;
};

// What one reading of a process found.
struct FactsSeen {
  uint32_t process = 0;
  ProcessFacts facts;
};

// Sent again now and then. The front numbers the modules.
struct SetupSeen {
  uint32_t process = 0;
  Setup setup;
  std::vector<Module> modules;
};

// Sent again when it changes.
struct ThreadSeen {
  uint32_t index = 0;
  uint32_t process = 0;
  pid_t tid = 0;
  pid_t inner_tid = 0;
  std::string name;
};

struct ThreadEnded {
  uint32_t thread = 0;
  uint64_t tick = 0;  // the first without it
};

// A GrowthSite. Its stack and the count of its faults are in the sample.
struct Grew {
  Sample sample;
  bool kept = false;
  int64_t result = 0;
};

struct Stopped {
  Nanos held{};
};

// Why a process yields no stacks. If no other does either, this is the command's error.
struct Failure {
  std::string text;
  int status = 1;  // as a shell gives it for a command that cannot be run
};

struct CommandStarted {
  pid_t pid = 0;
};

// A line for --verbose.
struct Verbose {
  std::string text;
};

struct Heartbeat {};

// Only names follow.
struct SamplingEnded {
  Nanos time{};
  // Ticks that were due after the last one count as spared up to this many, and then as missed.
  uint64_t spared = 0;
  bool had_all_ticks = false;  // so that none was due
};

struct Finished {};

}  // namespace hotstack::message

namespace hotstack {

// What the front asks of the worker.
struct Request {
  enum class Kind : uint32_t {
    refresh,  // sample every thread now; answered when the facts and names have come too
    release,  // the signals that were caught, up to `caught` of them since the start
    detach,   // stop sampling and detach; answered when that is done
    park,     // the same, and leave the job stopped
    resume,   // but for the process `apart`, which a debugger is to have
  };

  Kind kind = Kind::refresh;
  uint32_t number = 0;
  uint32_t caught = 0;
  pid_t apart = 0;
};

using Message =
    std::variant<message::Hit, message::HitValues, message::ProbeSeen, message::ProbeNotice,
                 message::Tick, message::ProcessSeen, message::ThreadSeen, message::ThreadEnded,
                 message::ModuleSeen, message::PlaceSeen, message::PlaceNamed, message::Sample,
                 message::Stopped, message::Warning, message::Failure, message::CommandStarted,
                 message::Answered, Caught, Ending, message::Heartbeat, message::SamplingEnded,
                 message::Progress, message::Finished, message::FactsSeen, message::SetupSeen,
                 message::Grew, message::Verbose, message::RollSeen, message::ValuesSeen>;

}  // namespace hotstack
