#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace hotstack::rules {

// What the user has said of a process.
enum class Given : uint8_t { nothing, good, bad };

struct Labels {
  // One row for each process that counts.
  std::vector<uint32_t> processes;    // indexes in the profile
  std::vector<std::string> troubles;  // `exit status 3`, `stuck in close`; empty for a good one
  size_t repeats = 0;                 // processes that an earlier profile held too
  size_t bystanders = 0;  // launchers, helpers, and the ended children of a failed command
};

// `given` has an entry for each process. Where that says nothing, the label comes from the outcome
// and the findings.
Labels label_processes(const Profile& profile, std::span<const Given> given);

}  // namespace hotstack::rules
