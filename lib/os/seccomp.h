#pragma once

namespace hotstack {

// The system calls for reading a target that our own seccomp filter forbids. A filter may answer
// with any error or kill the caller, as systemd's do, so these must not be made at all.
struct FilteredCalls {
  bool ptrace = false;
  bool process_vm_readv = false;
  bool perf_event_open = false;
};

// Under a filter, the first call tries each in a child, on a pid that cannot exist.
const FilteredCalls& filtered_calls();

}  // namespace hotstack
