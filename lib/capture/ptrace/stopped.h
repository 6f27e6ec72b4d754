// The registers of a thread that the calling thread has stopped.
#pragma once

#include <sys/types.h>

#include <optional>

#include "arch/kernel_interface.h"

namespace hotstack {

// Nothing if it has just been killed. The first argument of a call that has ended may be lost.
std::optional<StoppedThread> read_registers(pid_t tid);
void write_registers(pid_t tid, user_regs_struct registers);

// Each machine has its own way to do these.

// The same as `read_registers`, with all that can be learned of the call that it is leaving.
std::optional<StoppedThread> read_stopped(pid_t tid);
// Has that call made again, unless a signal's handler is to run first. `signal` is the one that the
// thread is about to get, or 0.
void restart_call(pid_t tid, const StoppedThread& stopped, int signal);

}  // namespace hotstack
