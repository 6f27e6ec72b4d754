#pragma once

#include <vector>

#include "heap/glibc/chunk_walk.h"

namespace hotstack::heap {

// One reading of the whole heap. A running process changes meanwhile, so what one pass finds counts
// only if later ones agree.
struct Pass {
  Layout layout;
  std::vector<ThreadView> threads;
  std::vector<uint64_t> words_in_kernel;
  bool still = false;  // nothing has run since the examination began, nor is inside malloc
  std::vector<Oddity> oddities;
};

}  // namespace hotstack::heap
