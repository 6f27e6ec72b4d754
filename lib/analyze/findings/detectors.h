// One function for each kind of trouble. docs/findings.md states their thresholds.
#pragma once

#include <vector>

#include "analyze/findings/suspect.h"
#include "analyze/process_index.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/waits/graph.h"
#include "profile/views/view.h"

namespace hotstack {

using Findings = std::vector<Finding>;

// These are about single threads, and apply to followed processes too.
void find_retries(const Suspect& suspect, Findings& findings);
void find_restarts(const Suspect& suspect, Findings& findings);
// A sentence, if many end alike and badly, though that is no finding. Else empty.
std::string failed_children_words(const Suspect& suspect);
void find_collecting(const Suspect& suspect, Findings& findings);
void find_compiling(const Suspect& suspect, Findings& findings);
// It passes over the threads that those have explained.
void find_spins(const Suspect& suspect, Findings& findings);
// Uninterruptible, stopped and frozen threads.
void find_held_threads(const Suspect& suspect, Findings& findings);

void find_contention(const Suspect& suspect, Findings& findings);
void find_memory_growth(const Suspect& suspect, Findings& findings);
void find_mapping_growth(const Suspect& suspect, Findings& findings);
void find_descriptor_growth(const Suspect& suspect, Findings& findings);
void find_zombies(const Suspect& suspect, Findings& findings);
void find_thread_growth(const Suspect& suspect, Findings& findings);

// These can span processes.
void find_crashes(const std::vector<Suspect>& suspects, Findings& findings);
void find_deadlocks(const WaitGraph& graph, Findings& findings);
void find_blocked(const std::vector<Suspect>& suspects, const WaitGraph& graph, Findings& findings);
// Only for lack of any other finding: the signal is mostly sent because of that one.
void find_blocked_sigterm(const Suspect& suspect, const WaitGraph& graph, Findings& findings);
void find_stuck_forks(const std::vector<Suspect>& suspects, const ProcessIndex& index,
                      Findings& findings);
void find_limits(const std::vector<Suspect>& suspects, Findings& findings);
void find_outliers(const std::vector<Suspect>& suspects, const View& view, Findings& findings);

// What several of them use.

Finding::Stack stack_of_waiter(const Waiter& waiter);
// ` 600 of its descriptors are for /etc/passwd.`, of those that grew most or else of the most.
std::string pile_words(const DescriptorCensus& census, bool newest);

// In CPU time.
struct CollectorWork {
  Nanos collecting{};
  Nanos running{};
  Nanos wanted{};      // what collecting would have taken of CPUs that are not crowded or throttled
  ThreadList threads;  // those that do much of it
};
CollectorWork collector_work(const Suspect& suspect);

}  // namespace hotstack
