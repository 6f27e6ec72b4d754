// Gathers what `choose_method` must know of the ways in which a target could notice a stop.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "capture/ptrace/stop.h"
#include "capture/safety/call_signs.h"
#include "record/messages.h"
#include "record/walk_context.h"

namespace hotstack {

class ProcessRisks {
 public:
  explicit ProcessRisks(WalkedProcess& process) : process_(process) {}

  // Whether the program calls ptrace, or has a sanitizer, whose leak check does.
  bool uses_ptrace(pid_t tid);
  // They may be a second old.
  const DescriptorKinds& descriptors(pid_t tid, Instant now);

  // A thread is sheltered if a signal that the process ignores could do it no harm.
  void set_sheltered(pid_t tid, bool sheltered);
  bool others_are_sheltered(pid_t tid, uint64_t threads) const;

 private:
  WalkedProcess& process_;
  std::optional<Instant> examined_;  // the reading of `maps` that `uses_ptrace_` is from
  bool uses_ptrace_ = false;
  std::optional<Instant> surveyed_;
  DescriptorKinds descriptors_;
  std::set<pid_t> sheltered_;
};

class ThreadRisks {
 public:
  ThreadRisks(ProcessRisks& process, const ThreadFiles& files) : process_(process), files_(files) {}
  ThreadRisks(const ThreadRisks&) = delete;
  ~ThreadRisks() { process_.set_sheltered(files_.tid(), false); }

  // Fills in the rest of a situation whose means are known. Under the sentry, the thread is
  // `attached` anyway.
  void assess(Situation& situation, const ProcStat& stat, bool attached, Instant now);
  // As of that assessment.
  const std::string& children() const { return children_; }

  void note(const ProcStat& stat);
  void note(const message::Sample& sample, Instant now);
  void note(const StopAnswer& answer);

 private:
  void read_children(bool of_main_too, Instant now);
  IgnoredSignals judge_ignored_signals(const ProcStat& stat, bool sensitive, Instant now);
  void read_counters(const ProcStat& stat, Instant now);

  ProcessRisks& process_;
  const ThreadFiles& files_;
  CallSigns signs_;
  Instant next_counters_{};
  uint64_t own_stops_ = 0;
  std::string children_;
  std::optional<Instant> children_read_;
  Instant children_settle_{};  // they have changed, and may well change again before then
  IgnoredSignals heard_ = IgnoredSignals::unknown;
  bool blocks_ignored_signals_ = false;
  bool waits_in_fragile_calls_ = false;
};

}  // namespace hotstack
