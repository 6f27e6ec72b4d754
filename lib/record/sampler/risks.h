// Gathers what `choose_method` must know of the ways in which a target could notice a stop.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "capture/ptrace/stop.h"
#include "capture/safety/call_signs.h"
#include "walk/events.h"
#include "walk/walk_context.h"

namespace hotstack {

class ProcessRisks {
 public:
  explicit ProcessRisks(WalkedProcess& process) : process_(process) {}

  // Whether it calls ptrace, or has a sanitizer, whose leak check does.
  bool uses_ptrace(pid_t tid);
  // A process of its own has attached to it, by a call that its files did not show.
  void saw_own_tracer() { has_own_tracer_ = true; }
  bool can_exec(pid_t tid);
  // They may be a second old.
  const DescriptorKinds& descriptors(pid_t tid, Instant now);

  // A thread is sheltered if a signal that the process ignores could do it no harm.
  void set_sheltered(pid_t tid, bool sheltered);
  bool others_are_sheltered(pid_t tid, uint64_t threads) const;
  // Whether any thread was seen to wait in a call that such a signal would end.
  bool has_fragile_waits() const { return has_fragile_waits_; }
  void saw_fragile_wait() { has_fragile_waits_ = true; }

 private:
  void examine_code(pid_t tid);

  WalkedProcess& process_;
  std::optional<Instant> examined_;  // the reading of `maps` that the next two are from
  bool uses_ptrace_ = false;
  bool can_exec_ = false;
  bool has_own_tracer_ = false;
  bool has_fragile_waits_ = false;
  std::optional<Instant> surveyed_;
  DescriptorKinds descriptors_;
  std::set<pid_t> sheltered_;
};

class ThreadRisks {
 public:
  ThreadRisks(ProcessRisks& process, const ThreadFiles& files) : process_(process), files_(files) {}
  ThreadRisks(const ThreadRisks&) = delete;
  ~ThreadRisks() { process_.set_sheltered(files_.tid(), false); }

  // Fills in the rest of a situation whose means are known. Under the standing tracer, the thread
  // is `attached` anyway.
  void assess(Situation& situation, const ProcStat& stat, bool attached, Instant now);
  // As of that assessment.
  const std::string& children() const { return children_; }
  Nanos listening_time() const { return listening_owed_; }

  void note(const ProcStat& stat);
  void note(const message::Sample& sample, Instant now);
  void note(const StopAnswer& answer);
  void saw_in_kernel(Instant now) { signs_.saw_in_kernel(now); }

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
  Nanos listening_owed_ = std::chrono::milliseconds(100);
  bool blocks_ignored_signals_ = false;
  bool waits_in_fragile_calls_ = false;
};

}  // namespace hotstack
