// What the user is told when a thread's samples lack something. Each is said once.
#pragma once

#include <string>

#include "record/sampler/context.h"

namespace hotstack {

// The running thread `thread` (its id and name) has neither been stopped nor seen by perf events.
// `perf_failure` is 0 if those are open, and miss only the time in the kernel.
void warn_of_missing_stacks(const ProcessContext& process, const std::string& thread,
                            const Situation& situation, Errno perf_failure);
// It was to be stopped, but stays in the kernel or has no station.
void warn_of_late_stop(const ProcessContext& process, StackEnd end, Errno perf_failure);
void warn_of_cut_copies(const ProcessContext& process, bool for_locked_memory);
void warn_of_unseen_sleepers(const ProcessContext& process);
void warn_of_stops_from_afar(const ProcessContext& process, int cpu);

// For --verbose.
std::string method_words(Method method, const Situation& situation);

}  // namespace hotstack
