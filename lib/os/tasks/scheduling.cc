#include "os/tasks/scheduling.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "os/fd.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// The kernel's struct sched_attr, which glibc declares only from 2.41.
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = SCHED_OTHER;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t priority = 0;
  uint64_t runtime = 0;
  uint64_t deadline = 0;
  uint64_t period = 0;
};

// The main thread is never pinned.
cpu_set_t cpus_of_process() {
  cpu_set_t cpus{};
  sched_getaffinity(getpid(), sizeof cpus, &cpus);
  return cpus;
}

}  // namespace

void wake_promptly() {
  // From Linux 6.12, a thread that asks for a short slice preempts those with longer ones.
  const int nice = getpriority(PRIO_PROCESS, 0);
  const SchedulingAttributes short_slice{.nice = nice, .runtime = 100'000};
  syscall(SYS_sched_setattr, 0, &short_slice, 0);
  // Among dozens of busy threads, an equal share is too little to finish a tick. This needs
  // CAP_SYS_NICE, and a user who lowered our priority is obeyed.
  if (nice == 0) setpriority(PRIO_PROCESS, 0, -15);
  prctl(PR_SET_TIMERSLACK, 1000);
}

void run_ahead_of_others() {
  const SchedulingAttributes lowest_realtime{.policy = SCHED_FIFO, .priority = 1};
  if (syscall(SYS_sched_setattr, 0, &lowest_realtime, 0) != 0) wake_promptly();
}

void run_on(int cpu) {
  cpu_set_t cpus{};
  if (cpu >= 0 && cpu < CPU_SETSIZE) CPU_SET(cpu, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) == 0) return;
  cpus = cpus_of_process();
  sched_setaffinity(0, sizeof cpus, &cpus);
}

void steer_to_idle_cpu(pid_t thread) {
  const std::string load = read_file("/proc/loadavg").value_or("");
  std::string_view rest = load;
  for (int average = 0; average < 3; ++average) take_word(rest);
  const auto runnable = parse_integer<int>(trim(take_until(rest, '/')));
  cpu_set_t cpus = cpus_of_process();
  if (thread == 0 || !runnable || *runnable >= CPU_COUNT(&cpus)) return;
  CPU_CLR(sched_getcpu(), &cpus);
  sched_setaffinity(thread, sizeof cpus, &cpus);
}

bool can_run_on(int cpu) {
  // The kernel grants what the cpuset has of a wish for all.
  static const cpu_set_t allowed = [] {
    cpu_set_t before{};
    cpu_set_t cpus{};
    sched_getaffinity(0, sizeof before, &before);
    std::memset(&cpus, 0xff, sizeof cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    sched_setaffinity(0, sizeof before, &before);
    return cpus;
  }();
  return cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET(cpu, &allowed);
}

size_t usable_cpus() {
  const cpu_set_t cpus = cpus_of_process();
  return std::max(CPU_COUNT(&cpus), 1);
}

}  // namespace hotstack
