// The kernel's rules for ptrace access, as a pure function of the two sides.
#pragma once

#include <string>
#include <vector>

#include "target/access.h"

namespace hotstack {

// How far one must go to get past an obstacle. A fix for one also lifts those of a lower reach.
enum class Reach {
  suspicion,   // it may be no obstacle at all
  option,      // hotstack can do without
  capability,  // CAP_SYS_PTRACE or its like
  outside,     // of what confines hotstack
  setting,     // of the machine; this fix alone lifts no other obstacle
};

struct Obstacle {
  std::string cause;
  // Any one will do, and the best is first. Each is a command, perhaps with a # comment.
  std::vector<std::string> fixes;
  Reach reach = Reach::capability;
};

// What the kernel answered. Not all of its reasons can be read (a security policy, a target's
// PR_SET_PTRACER), so where it has granted access only seccomp and another tracer remain.
enum class Access { granted, refused };

// Everything that stands between hotstack and the target, the farthest reach first. With
// Access::refused it is never empty.
std::vector<Obstacle> find_obstacles(const OwnAccess& own, const TargetAccess& target,
                                     Access access);

// What would stand in the way of some targets, when none is named.
std::vector<Obstacle> find_general_obstacles(const OwnAccess& own);

// What will keep hotstack from tracing a command that it starts itself.
std::vector<Obstacle> find_obstacles_to_command(const OwnAccess& own);

// The command that gives hotstack perf events, those in the kernel too.
std::string perf_fix(const OwnAccess& own, const TargetAccess& target);

// Indented lines, with no final newline.
std::string list_obstacles(const std::vector<Obstacle>& obstacles);

}  // namespace hotstack
