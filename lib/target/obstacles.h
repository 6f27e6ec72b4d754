// The kernel's rules for ptrace access, as a pure function of the two sides.
#pragma once

#include <string>
#include <vector>

#include "target/access.h"

namespace hotstack {

struct Obstacle {
  std::string cause;
  std::vector<std::string> fixes;  // any one will do; each is a command, perhaps with a # comment
};

// What the kernel answered. Not all of its reasons can be read (a security policy, a target's
// PR_SET_PTRACER), so where it has granted access only seccomp and another tracer remain.
enum class Access { granted, refused };

// Everything that stands between hotstack and the target. With Access::refused it is never empty.
std::vector<Obstacle> find_obstacles(const OwnAccess& own, const TargetAccess& target,
                                     Access access);

// What would stand in the way of some targets, when none is named.
std::vector<Obstacle> find_general_obstacles(const OwnAccess& own);

// The best way from here to run hotstack with every capability.
std::string privileged_command(const OwnAccess& own);

// Indented lines, with no final newline.
std::string list_obstacles(const std::vector<Obstacle>& obstacles);

}  // namespace hotstack
