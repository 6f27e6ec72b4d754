#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "profile/profile.h"
#include "record/protocol/messages.h"

namespace hotstack {

// Makes a Profile of the worker's messages. It keeps stacks as places, and puts the names in only
// when asked for the profile, so that no sample ever waits for a name.
class ProfileBuilder {
 public:
  // `started` counts from 1970.
  ProfileBuilder(double rate, Nanos period, Nanos started);

  void add(const message::Tick& tick);
  void add(const message::ProcessSeen& seen);
  void add(const message::FactsSeen& seen);
  void add(const message::SetupSeen& seen);
  void add(const message::RollSeen& seen);
  void add(const message::ValuesSeen& seen);
  void add(const message::ThreadSeen& seen);
  void add(const message::ThreadEnded& ended);
  void add(const message::ModuleSeen& seen);
  void add(const message::PlaceSeen& seen);
  void add(const message::PlaceNamed& named);
  void add(const message::Sample& sample);
  void add(const message::Grew& grew);
  void add(const message::ProbeSeen& seen);
  void add(const message::Hit& hit);
  void add(const message::HitValues& values);
  void add(const message::Stopped& stopped);
  void add(const Ending& ending);
  void add(const message::Warning& warning);
  void add(const message::SamplingEnded& ended);
  // What follows comes from a new worker, which numbers everything afresh.
  void change_worker();

  // Gives values their frames, which are among those of every later `profile`.
  std::vector<FrameValues> frames_with(const std::vector<message::PlaceValues>& places);

  // All that has come so far.
  Profile profile() const;
  // Forgets the runs that ended before `time`, and sooner or later all that only they needed.
  void drop_before(Nanos time);
  const Stats& stats() const { return raw_.stats; }
  size_t thread_count() const;

 private:
  struct Place {
    ModuleId module;
    std::vector<Frame> frames;
  };
  // What is kept of a process until the profile is asked for.
  struct ProcessExtras {
    bool followed = false;
    std::map<uint64_t, uint32_t> variables;  // their places, by address
  };

  // A thread's latest sample, which holds until the next.
  struct OpenRun {
    Run run;
    uint64_t tick;
  };

  // The times of the ticks, by number. One that was dropped reads as the first that is left.
  struct TickTimes {
    std::deque<Nanos> kept;
    uint64_t first = 0;

    void push_back(Nanos time) { kept.push_back(time); }
    uint64_t size() const { return first + kept.size(); }
    Nanos operator[](uint64_t tick) const { return kept[std::max(tick, first) - first]; }
  };

  uint32_t thread_of(const message::Hit& hit);
  void count_hits(uint32_t thread, StackId stack, Nanos time, uint64_t count);
  void drop_the_ended();
  void drop_unused_stacks();
  size_t table_rows() const;
  StackId stack_of(const message::Sample& sample);
  void close(uint32_t thread, uint64_t tick);
  void append(Thread& thread, OpenRun open, uint64_t end_tick) const;
  Nanos end_of(uint64_t tick) const;
  std::vector<StackId> name_stacks(Profile& named) const;
  void set_followed_apart(Profile& named) const;

  // The "frames" of its stacks are places: twice the index, and one more if guessed.
  Profile raw_;
  const Nanos period_;
  std::vector<Place> places_;
  std::vector<ProcessExtras> extras_;
  std::vector<std::optional<OpenRun>> open_;  // by thread
  TickTimes tick_times_;
  size_t rows_when_compacted_ = 0;
  std::vector<uint64_t> pauses_;           // the ticks that follow a long time without one
  std::map<Nanos, uint64_t> stop_counts_;  // by length, in whole microseconds
  bool ended_ = false;

  // Where hits go: threads by (pid, tid), their runs by (thread, stack), and tallies by (probe,
  // stack, size).
  std::map<std::pair<pid_t, pid_t>, uint32_t> hit_threads_;
  std::map<std::pair<uint32_t, StackId>, size_t> hit_runs_;
  std::map<std::tuple<uint32_t, StackId, uint64_t>, size_t> hit_tallies_;

  // From the present worker's numbers to ours.
  std::map<uint32_t, uint32_t> processes_;
  std::map<uint32_t, uint32_t> threads_;
  std::set<uint32_t> ended_threads_;  // of `threads_`
  std::vector<ModuleId> modules_;
  uint32_t first_place_ = 0;
  // What the worker before it was sampling, by pid and by (process, tid).
  std::map<pid_t, uint32_t> inherited_processes_;
  std::map<std::pair<uint32_t, pid_t>, uint32_t> inherited_threads_;
};

}  // namespace hotstack
