#include "analyze/analyze.h"

#include <algorithm>

#include "analyze/findings/detectors.h"
#include "analyze/jobs/job_findings.h"
#include "analyze/process_index.h"

namespace hotstack {
namespace {

void add_family_spans(std::vector<Suspect>& suspects, const ProcessIndex& index) {
  constexpr int kMostGenerations = 32;  // a saved profile may hold a ring of parents
  for (Suspect& suspect : suspects) {
    if (!suspect.process.exited) continue;
    std::optional<uint32_t> ancestor = index.parent_of(suspect.index());
    for (int i = 0; i < kMostGenerations && ancestor; ++i) {
      suspect.family_span = std::max(suspect.family_span, suspects[*ancestor].span());
      ancestor = index.parent_of(*ancestor);
    }
  }
}

std::vector<Suspect> suspects_of(const Profile& profile, Waits& waits) {
  std::vector<Suspect> suspects;
  suspects.reserve(profile.processes.size());
  for (const Process& process : profile.processes) suspects.push_back({profile, waits, process});
  for (const Thread& thread : profile.threads) {
    if (thread.runs.empty()) continue;
    Suspect& suspect = suspects[thread.process];
    const Nanos begin = thread.runs.front().start;
    suspect.begin = suspect.threads.empty() ? begin : std::min(suspect.begin, begin);
    suspect.end = std::max(suspect.end, thread.runs.back().end());
    suspect.threads.push_back(&thread);
  }
  return suspects;
}

// What stops a process for good comes before what slows it, and a cause before its symptoms.
auto gravity(const Finding& finding) {
  using enum FindingKind;
  static constexpr FindingKind kOrder[] = {crash,  outlier,         deadlock, stuck_fork,
                                           frozen, uninterruptible, stopped,  compiling,
                                           spin,   contention,      limit,    memory_growth};
  return std::ranges::find(kOrder, finding.kind) - std::begin(kOrder);
}

}  // namespace

std::vector<Finding> analyze(const Profile& profile, const View& view) {
  Waits waits(profile);
  const ProcessIndex index(profile);
  std::vector<Suspect> suspects = suspects_of(profile, waits);
  add_family_spans(suspects, index);
  Findings findings;
  for (const Suspect& suspect : suspects) {
    find_spins(suspect, findings);
    find_compiling(suspect, findings);
    find_contention(suspect, findings);
    find_held_threads(suspect, findings);
    find_memory_growth(suspect, findings);
  }
  find_crashes(suspects, findings);
  find_deadlocks(suspects, findings);
  find_stuck_forks(suspects, index, findings);
  find_limits(suspects, findings);
  find_outliers(suspects, view, findings);
  locate_findings(profile, findings);
  std::ranges::stable_sort(findings, {}, gravity);
  return findings;
}

}  // namespace hotstack
