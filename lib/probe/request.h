#pragma once

#include <string>
#include <vector>

#include "os/clock.h"

namespace hotstack {

struct ProbeRequest {
  std::string place;    // as the user wrote it; see `parse_place`
  bool writes = false;  // to a variable, and not calls of a function
  // For an allocator: hits are also told apart by the product of these arguments.
  std::vector<unsigned> size_arguments;
  bool optional = false;  // it is no failure if no target has it
};

struct ProbeOptions {
  std::vector<ProbeRequest> requests;
  // No thread is sampled, and the profile counts hits. Otherwise hits are triggers, each with a
  // record of its own, and a probe rests after each.
  bool alone = false;
  bool values = false;  // are wanted with each hit
  Nanos rest{};
};

}  // namespace hotstack
