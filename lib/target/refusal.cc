#include "target/refusal.h"

#include <fmt/format.h>

#include "os/gvisor.h"
#include "target/describe.h"
#include "target/obstacles.h"
#include "target/routes.h"

namespace hotstack {
namespace {

// The first obstacle's fix lifts the others too, unless it is a setting: then the next has its say.
std::string main_causes(const std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const Obstacle& obstacle : obstacles) {
    if (!text.empty() && obstacle.reach == Reach::suspicion) break;
    text += fmt::format("{}{}\n  fix: {}", text.empty() ? "" : "\n  also, ", obstacle.cause,
                        obstacle.fixes.front());
    if (obstacle.reach != Reach::setting) break;
  }
  return text;
}

}  // namespace

std::string explain_refusal(const OwnAccess& own, const TargetAccess& target) {
  // A command's processes are gone by the time that this is read, and a hidden one cannot be named.
  const bool lasts = !own.starts_command && target.credentials;
  return fmt::format("access to {} is refused: {}\n  every cause, and other fixes: {}",
                     label_process(target.pid, target.name),
                     main_causes(find_obstacles(own, target, Access::refused)),
                     lasts ? Routes(own, target).here("doctor") : own.program + " doctor");
}

std::string explain_refusal(pid_t pid, const ProcDir& dir) {
  return explain_refusal(with_apparmor_tried(read_own_access()), read_target_access(pid, dir));
}

std::string explain_hidden(pid_t pid) { return explain_refusal(read_own_access(), {.pid = pid}); }

std::optional<std::string> foresee_refusal_of_command() {
  if (runs_under_gvisor()) return kNoStacksUnderGvisor;
  const auto obstacles = find_obstacles_to_command(with_apparmor_tried(read_own_access()));
  if (obstacles.empty()) return std::nullopt;
  return "the command will run, but most or all of its stacks will be missing: " +
         main_causes(obstacles);
}

}  // namespace hotstack
