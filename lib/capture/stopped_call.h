#pragma once

#include "arch/kernel_interface.h"
#include "arch/syscall_name.h"
#include "profile/thread.h"

namespace hotstack {

// The system call that a stopped thread is leaving, if any.
inline KernelCall call_of(const StoppedThread& stopped) {
  const int number = stopped.syscall;
  if (number < 0) return {};
  return {syscall_name(number), arguments_of(stopped.registers)};
}

}  // namespace hotstack
