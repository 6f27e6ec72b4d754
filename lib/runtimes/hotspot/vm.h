#pragma once

#include <cstdint>
#include <optional>

#include "runtimes/evidence.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/runtime.h"

namespace hotstack::hotspot {

// Something that was read from the JVM and is kept, to be checked once for each snapshot.
struct Remembered {
  Evidence evidence;
  uint64_t checked_for = 0;
  Instant since;  // when it was first read
};

// What the readers of one JVM share.
struct Vm {
  RuntimeHost& host;
  const Layout layout;

  uint64_t snapshot = 1;  // counts them
  Instant taken;
  // Code or a method was used that was first read after this snapshot was taken.
  bool learned = false;
  // For this snapshot, something was found to be gone or replaced.
  bool changed = false;

  mutable RecentPages recent = {};
  bool reads_recent = false;

  TargetMemory memory() const {
    TargetMemory memory = host.memory();
    if (reads_recent) memory.read_through(&recent);
    return memory;
  }

  // What `read` makes of recent pages, if the `evidence` that it adds to holds. They may be out of
  // date, so it is tried once more on new ones.
  template <class Read>
  auto conclude(Evidence& evidence, Read read) -> std::optional<decltype(read())> {
    struct Scope {
      bool& flag;
      ~Scope() { flag = false; }
    } const scope{reads_recent = true};
    const Evidence given = evidence;
    for (int tries = 0; tries < 2; ++tries) {
      if (auto result = read(); evidence.holds(memory())) return result;
      evidence = given;
      recent = {};
    }
    return std::nullopt;
  }

  bool still_true(Remembered& fact) {
    if (fact.checked_for != snapshot && !fact.evidence.holds(memory())) {
      changed = true;
      return false;
    }
    fact.checked_for = snapshot;
    learned = learned || fact.since > taken;
    return true;
  }
  // Whether what was just read was all there at one time.
  bool accept(Remembered& fact) {
    if (!fact.evidence.holds(memory())) return false;
    fact.checked_for = snapshot;
    fact.since = Clock::now();
    learned = true;
    return true;
  }
};

}  // namespace hotstack::hotspot
