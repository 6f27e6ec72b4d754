#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyze/findings/suspect.h"

namespace hotstack {

// Where the running samples of some processes are.
struct Heat {
  Nanos cpu{};
  Nanos span{};
  uint64_t samples = 0;
  uint64_t polling = 0;
  std::string polled;  // the wait and its place
  std::string place;   // `mostly in deflate`
  std::vector<pid_t> tids;
  const Suspect* hottest = nullptr;

  double cpu_percent() const { return percent_of(in_seconds(cpu), in_seconds(span)); }
  // `96% of a CPU, mostly in deflate`
  std::string words() const;
};

// Of one process or more.
Heat heat_of(std::span<const Suspect> suspects);

}  // namespace hotstack
