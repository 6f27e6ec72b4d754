#pragma once

#include <sys/utsname.h>

#include <string_view>

namespace hotstack {

// gVisor's /proc does not show where a thread sleeps, it has no perf events, and its ptrace reports
// a stop otherwise than Linux does. So a stop there only makes the target's calls fail.
inline bool runs_under_gvisor() {
  utsname names{};
  uname(&names);
  // Its older releases have only this made-up date to tell them by.
  return std::string_view(names.release).ends_with("-gvisor") ||
         std::string_view(names.version) == "#1 SMP Sun Jan 10 15:06:54 PST 2016";
}

inline constexpr const char* kNoStacksUnderGvisor =
    "no stacks can be had under gVisor, whose kernel does not show threads as Linux does\n"
    "  fix: docker run --runtime runc ...  # when it next starts; for a pod, drop runtimeClassName";

}  // namespace hotstack
