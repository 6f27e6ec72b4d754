// Trying what a profile will need, without stopping or sampling anything.
#pragma once

#include <optional>
#include <vector>

#include "target/obstacles.h"
#include "target/target.h"

namespace hotstack {

// What the kernel lets hotstack do with a target. Yama forbids only tracing, and perf events ask
// for no more than reading.
enum class Allowed { nothing, reading, tracing };
// Nothing if the question itself hangs, as behind an exec that is stuck.
std::optional<Allowed> probe_access(const Target& target);

// Why sleeping threads would have no stacks on this kernel, if that is so.
std::optional<Obstacle> find_unseen_sleepers(const OwnAccess& own, const TargetAccess& target);

// What profiles will lack with the rights that hotstack has. The target serves only for the fixes.
std::vector<Obstacle> find_missing_extras(const OwnAccess& own, const TargetAccess& target);

}  // namespace hotstack
