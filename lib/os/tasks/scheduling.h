// How the calling thread is scheduled. Each request is a wish: where it is refused, nothing
// changes.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace hotstack {

// When the thread wakes on a busy CPU it runs at once, and where that is allowed it outweighs
// dozens of others. Only for threads whose work is bounded by a budget.
void wake_promptly();
// The same, and no ordinary thread takes the CPU from it. Only for work of microseconds.
void run_ahead_of_others();

// Keeps the thread on `cpu`. With -1, or a CPU that we may not use, it may run anywhere again.
void run_on(int cpu);
// Keeps another thread of ours off this CPU, if one is idle, until that thread calls run_on(-1). In
// a virtual machine the kernel can take 100 ms to make use of an idle CPU.
void steer_to_idle_cpu(pid_t thread);
// Whether our cpuset has `cpu`.
bool can_run_on(int cpu);
// How many CPUs the process was given.
size_t usable_cpus();

}  // namespace hotstack
