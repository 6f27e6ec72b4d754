#pragma once

#include <vector>

#include "heap/report.h"
#include "profile/profile.h"

namespace hotstack::heap {

// Calls of malloc and its kin that a probe has seen, from one stack and for one size.
struct Allocation {
  StackId stack{};
  uint64_t size = 0;  // as asked for
  uint64_t calls = 0;
  double all_calls = 0;  // an estimate, for the time that the probe rested too
};

struct Allocations {
  Profile profile;  // for the stacks
  std::vector<Allocation> seen;
};

Allocations allocations_in(Profile probed);

// Stacks with the same function of the program's own.
struct Source {
  StackId stack{};  // the commonest
  uint64_t calls = 0;
  double all_calls = 0;  // an estimate, for the time that the probe rested too
};

struct Grown {
  Group group;  // as it is now
  int64_t blocks = 0;
  int64_t bytes = 0;
  std::vector<Source> sources;  // of blocks of that size, the likeliest first
};

struct Growth {
  Nanos span{};
  uint64_t from_bytes = 0;
  bool steady = false;        // much, and in both halves of the time
  std::vector<Grown> groups;  // the most grown first
};

// `middle` may be null.
Growth growth_between(const Report& first, const Report* middle, const Report& last, Nanos span,
                      const Allocations& allocations);

}  // namespace hotstack::heap
