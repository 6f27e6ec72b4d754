// Tasks in the guise of threads, so that all that shows or judges threads serves for them too.
#pragma once

#include <vector>

#include "profile/profile.h"

namespace hotstack {

// One for each task that the latest roll call found or that a sample shows running. Its `tid` is
// the task's id. A task that waits has one run, for the time that it is known not to have run.
// Those that wait on a thread are left out unless `all`.
std::vector<Thread> task_threads(const Profile& profile, bool all);

// `profile` with those threads beside its own, for a View with `tasks`.
Profile with_task_threads(Profile profile);

// Whether a View with `tasks` has a task in the place of this run of a thread.
bool gives_way_to_tasks(const Profile& profile, const Thread& thread, const Run& run);

inline pid_t task_tid(uint64_t id) { return static_cast<pid_t>(id & INT32_MAX); }

}  // namespace hotstack
