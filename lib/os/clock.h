#pragma once

#include <ctime>

#include <chrono>
#include <optional>

namespace hotstack {

using Nanos = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

inline timespec to_timespec(Nanos span) {
  if (span < Nanos(0)) return {};
  return {span.count() / 1'000'000'000, span.count() % 1'000'000'000};
}

// Reads a POSIX clock. The CPU clock of a thread or process is gone with it.
inline std::optional<Nanos> read_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

// The CPU time that the calling thread has used.
inline Nanos own_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(Nanos{}); }

// Unlike `stat`, this needs no lock of the process's, and counts in nanoseconds.
inline std::optional<Nanos> process_cpu_time(pid_t pid) {
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) return std::nullopt;
  return read_clock(clock);
}

inline double in_seconds(Nanos span) { return std::chrono::duration<double>(span).count(); }

}  // namespace hotstack
