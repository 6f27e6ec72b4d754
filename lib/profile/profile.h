#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "profile/frame.h"
#include "profile/interned.h"
#include "profile/probe.h"
#include "profile/process.h"
#include "profile/stack_table.h"
#include "profile/thread.h"

namespace hotstack {

// How the sampling went, and what it cost the target.
struct Stats {
  Nanos started{};   // since 1970
  Nanos duration{};  // wall-clock time
  double rate = 0;   // ticks a second, as asked for; 0 for a dump
  uint64_t ticks = 0;
  uint64_t missed_ticks = 0;  // hotstack was late for them
  uint64_t spared_ticks = 0;  // left out to keep the cost to the target down
  uint64_t stops = 0;
  Nanos median_stop{};
  Nanos longest_stop{};

  bool operator==(const Stats&) const = default;
};

// Among a profile's warnings, it takes back what the report says of sleeping threads. Saved
// profiles hold these very words.
inline constexpr std::string_view kSleepersStoppedWarning =
    "this kernel's /proc does not show sleeping threads, so they are stopped too, and calls such "
    "as epoll_wait can fail with EINTR; --no-stop avoids that";
// In every warning about what some samples lack.
inline constexpr std::string_view kWithoutStack = "counted without a stack";

// The processes that the targets wait for. They are evidence, and their samples count nowhere.
struct Followed {
  std::vector<Process> processes;
  std::vector<Thread> threads;  // whose `process` is an index in these

  bool operator==(const Followed&) const = default;
};

// Everything that was learned about the targets. All output is a pure function of it.
// Its strings come from the targets: they may hold any bytes.
struct Profile {
  Interned<Module, ModuleId> modules;
  Interned<Frame, FrameId> frames;
  StackTable stacks;
  Interned<KernelCall, CallId> calls;
  Interned<Note, NoteId> notes;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  Stats stats;
  std::vector<std::string> warnings;  // what weakens this profile, each with its remedy
  Followed followed;
  std::vector<Probe> probes;

  bool operator==(const Profile&) const = default;

  // Each sample is one hit of a probe, and stands for no time.
  bool counts_hits() const { return !probes.empty() && stats.rate == 0; }
  uint64_t samples() const;
  // Whether any sample has a frame.
  bool has_stacks() const;
  // Forgets the runs that ended before `time`.
  void drop_before(Nanos time);
};

}  // namespace hotstack
