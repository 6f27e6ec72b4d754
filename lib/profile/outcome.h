#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace hotstack {

// A signal that `watch` saw before it took effect.
struct CaughtSignal {
  pid_t tid = 0;         // the thread that got it; 0 if none was caught
  int code = 0;          // si_code
  uint64_t address = 0;  // of a fault
  pid_t sender = 0;      // as the process numbers it; 0 for the kernel
  bool sampled = false;  // the thread's last sample was taken while the signal was held back

  bool operator==(const CaughtSignal&) const = default;
};

// A place where malloc's own records have been overwritten.
struct HeapDamage {
  std::string part;            // `header`, `free-block` or `free-list`; empty if there is none
  uint64_t address = 0;        // of the block that has it, as malloc gave it out
  uint64_t before = 0;         // the block just below, which may have run over; 0 if none is known
  uint64_t before_bytes = 0;   // that it may hold
  std::string before_content;  // its type or its look: `Order`, `text`

  bool operator==(const HeapDamage&) const = default;
};

// How a process fared. It is known for the command of `-- CMD`, and for more under `watch`.
struct ProcessOutcome {
  int status = -1;      // as a shell gives it; -1 if it had not ended, or its end was not seen
  int signal = 0;       // that killed it, or was about to
  std::string trigger;  // of `watch`, if one fired for it: `stall`; never for a dump by hand
  CaughtSignal caught;
  HeapDamage heap_damage;  // looked for after a crash inside malloc

  bool operator==(const ProcessOutcome&) const = default;

  bool bad() const { return status > 0 || signal != 0 || !trigger.empty(); }
  bool good() const { return status == 0 && !bad(); }
};

}  // namespace hotstack
