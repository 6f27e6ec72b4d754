#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/outcome.h"
#include "profile/process_facts.h"
#include "profile/values.h"

namespace hotstack {

struct Process {
  pid_t pid = 0;
  pid_t inner_pid = 0;  // in its own pid namespace; 0 if that is hotstack's
  pid_t parent = 0;
  std::string name;
  std::string executable;
  std::string container;  // its id or name; empty outside one
  std::string host;
  bool exited = false;  // during the profile
  ProcessOutcome outcome;
  ProcessFacts facts;
  std::optional<int32_t> chosen_rank;  // the rank by which --ranks kept it
  std::vector<StackValues> values;

  bool operator==(const Process&) const = default;
};

}  // namespace hotstack
