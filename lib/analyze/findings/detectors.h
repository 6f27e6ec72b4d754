// One function for each kind of trouble. docs/findings.md states their thresholds.
#pragma once

#include <vector>

#include "analyze/findings/finding.h"
#include "analyze/process_index.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/stacks/waits.h"
#include "analyze/words.h"
#include "profile/view.h"

namespace hotstack {

// A process under analysis.
struct Suspect {
  const Profile& profile;
  Waits& waits;
  const Process& process;
  ThreadList threads;   // those with samples
  Nanos begin{};        // of its first sample
  Nanos end{};          // of its last
  Nanos family_span{};  // the longest span among its ancestors

  Nanos span() const { return end - begin; }
  uint32_t index() const { return &process - profile.processes.data(); }
  // A dump stays one when it is merged with a recording: its samples have no period.
  bool is_snapshot() const {
    return profile.stats.rate == 0 || (!threads.empty() && threads[0]->runs[0].period == Nanos{});
  }
  // It did its part and ended, as a build's compilers do: that was no loop and no leak.
  bool came_and_went() const {
    return process.exited && !process.outcome.bad() && span() * 2 < family_span;
  }
  const Thread* thread(pid_t tid) const;
  // A finding about `about`, or with none about the whole process.
  Finding finding(FindingKind kind, const ThreadList& about) const;
};

using Findings = std::vector<Finding>;

void find_spins(const Suspect& suspect, Findings& findings);
void find_compiling(const Suspect& suspect, Findings& findings);
void find_contention(const Suspect& suspect, Findings& findings);
// Uninterruptible, stopped and frozen threads.
void find_held_threads(const Suspect& suspect, Findings& findings);
void find_memory_growth(const Suspect& suspect, Findings& findings);

// These can span processes.
void find_crashes(const std::vector<Suspect>& suspects, Findings& findings);
void find_deadlocks(const std::vector<Suspect>& suspects, Findings& findings);
void find_stuck_forks(const std::vector<Suspect>& suspects, const ProcessIndex& index,
                      Findings& findings);
void find_limits(const std::vector<Suspect>& suspects, Findings& findings);
// It comes last, and takes out the findings that an outlier explains.
void find_outliers(const std::vector<Suspect>& suspects, const View& view, Findings& findings);

}  // namespace hotstack
