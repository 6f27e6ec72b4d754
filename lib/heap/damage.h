#pragma once

#include <vector>

#include "heap/blocks.h"
#include "heap/census.h"
#include "heap/pass.h"

namespace hotstack::heap {

// The thread whose own doing ends the process.
struct Crash {
  pid_t tid = 0;
  bool in_malloc = false;  // by the names on its stack
};

// Whether the thread may be halfway through a change to the heap. `file` is the one with malloc.
bool may_be_in_malloc(const ThreadView& thread, std::span<const Area> areas,
                      const std::string& file);

// Tells damage from changes that were under way. Damage is the same in every pass, and is there at
// times when no thread can be halfway through a change.
class DamageSearch {
 public:
  DamageSearch(std::string malloc_file, Crash crash)
      : file_(std::move(malloc_file)), crash_(crash) {}

  // `ran` tells whether the process has used a CPU since the last pass.
  void add(Memory& memory, const Pass& pass, bool ran);
  bool empty() const { return candidates_.empty(); }
  // Each is known to be more than a change under way, if enough passes agree.
  bool witnessed() const;

  std::vector<HeapDamage> conclude(Memory& memory, Blocks& blocks, Census& census) const;

 private:
  struct Candidate {
    Oddity oddity;
    int witnesses = 0;
  };
  static constexpr int kWitnesses = 3;

  int witnesses_in(Memory& memory, const Pass& pass, const Oddity& oddity, bool ran) const;

  const std::string file_;
  const Crash crash_;
  bool first_ = true;
  std::vector<Candidate> candidates_;
};

}  // namespace hotstack::heap
