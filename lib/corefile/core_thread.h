#pragma once

#include <sys/procfs.h>
#include <sys/types.h>

#include "arch/kernel_interface.h"
#include "profile/thread.h"

namespace hotstack {

struct CoreThread {
  pid_t tid = 0;
  Registers registers;
  ThreadState state = ThreadState::running;
  KernelCall call;
};

CoreThread core_thread_of(const elf_prstatus& status, const WordReader& read);

}  // namespace hotstack
