// Trying what a profile will need, without stopping or sampling anything.
#pragma once

#include <optional>
#include <vector>

#include "target/obstacles.h"
#include "target/target.h"

namespace hotstack {

// Whether the kernel lets hotstack read and trace the target. Nothing if the question itself hangs,
// as behind an exec that is stuck.
std::optional<Access> probe_access(const Target& target);

// What profiles will lack with the rights that hotstack has, whatever the target.
std::vector<Obstacle> find_missing_extras(const OwnAccess& own);

}  // namespace hotstack
