// What the walk and the naming report. Modules and places are each numbered from 0, in the order in
// which they are first reported.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "os/clock.h"
#include "profile/profile.h"

namespace hotstack::message {

struct ModuleSeen {
  Module module;
};

// An address in a module's file, or a place that is in no module.
struct PlaceSeen {
  ModuleId module = ModuleId::none;
  Frame stand_in;  // until a name comes, which may be never
};

// A later name replaces an earlier one.
struct PlaceNamed {
  uint32_t place = 0;
  std::vector<Frame> frames;  // innermost first
};

struct StackEntry {
  uint32_t place = 0;
  bool guessed = false;
};

// What a thread was found doing at `tick`, and at every later one until more is said of it.
struct Sample {
  uint32_t thread = 0;
  uint64_t tick = 0;
  std::vector<StackEntry> stack;  // innermost first
  StackEnd end = StackEnd::root;
  ThreadState state = ThreadState::running;
  KernelCall call;
  // Since the thread's sample before.
  Nanos cpu_time{};
  Nanos system_time{};
  uint32_t page_faults = 0;
  uint32_t io_calls = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  Note note;
  std::optional<uint32_t> variable;  // the place that holds the futex on which it sleeps
  uint64_t task = 0;
};

// The stacks of its tasks are indexes in `stacks`.
struct RollSeen {
  uint32_t process = 0;
  RollCall roll;
  std::vector<Sample> stacks;
  struct Variable {
    uint64_t lock = 0;
    uint32_t place = 0;
  };
  std::vector<Variable> variables;
};

// The variables of one function: a place has more than one where calls were inlined.
struct ScopeValues {
  std::string function;
  std::string lack;  // see FrameValues
  std::vector<NamedValue> variables;
};

struct PlaceValues {
  uint32_t place = 0;
  std::vector<ScopeValues> scopes;  // innermost first
  std::string lack;                 // of its frames that have no scope
};

// It follows the names of its places, and replaces an earlier one of that thread or task.
struct ValuesSeen {
  uint32_t process = 0;
  pid_t tid = 0;
  uint64_t task = 0;
  std::vector<PlaceValues> places;  // innermost first
};

struct Warning {
  std::string text;
  std::string module;  // the path of the one that it is about, if any
};

// The request with this number has been carried out, and all places from before it are named.
struct Answered {
  uint32_t request = 0;
};

// What the naming is waiting for; empty when that is over.
struct Progress {
  std::string text;
};

}  // namespace hotstack::message

namespace hotstack {

using WalkEvent = std::variant<message::ModuleSeen, message::PlaceSeen, message::PlaceNamed,
                               message::Warning, message::Answered, message::Progress,
                               message::ValuesSeen>;

// Any thread may report, and is never made to wait.
class WalkSink {
 public:
  virtual void report(const WalkEvent& event) = 0;

 protected:
  ~WalkSink() = default;
};

}  // namespace hotstack
