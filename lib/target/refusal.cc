#include "target/refusal.h"

#include <fmt/format.h>

#include "target/describe.h"
#include "target/obstacles.h"

namespace hotstack {
namespace {

std::string refusal_message(const TargetAccess& target) {
  return fmt::format("access to {} is refused:\n{}", label_process(target.pid, target.name),
                     list_obstacles(find_obstacles(read_own_access(), target, Access::refused)));
}

}  // namespace

std::string explain_refusal(pid_t pid, const ProcDir& dir) {
  return refusal_message(read_target_access(pid, dir));
}

std::string explain_hidden(pid_t pid) { return refusal_message({.pid = pid}); }

}  // namespace hotstack
