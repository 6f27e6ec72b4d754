#include "target/routes.h"

#include <fmt/format.h>

#include "profile/names.h"
#include "target/container.h"
#include "target/describe.h"

namespace hotstack {
namespace {

std::string container_word(const std::string& id) {
  return id.empty() ? "CONTAINER" : shell_word(plain_text(short_container_id(id)));
}

}  // namespace

Routes::Routes(const OwnAccess& own, const TargetAccess& target)
    : own_(own),
      pid_(target.pid == 0 ? "PID" : std::to_string(target.pid)),
      arguments_(own.arguments.empty() ? pid_ : own.arguments),
      command_(own.program + " " + arguments_),
      sidecar_(own.in_container && !target.container.empty() && target.container != own.container),
      container_(container_word(sidecar_ ? target.container : own.container)) {}

std::string Routes::exec(const std::string& options) const {
  return fmt::format("{} exec {}{} {} {}", own_.engine,
                     arguments_.starts_with("top ") ? "-it " : "", options, container_, command_);
}

std::string Routes::as_user(uint32_t uid, uint32_t gid) const {
  if (sidecar_) return restarted_with(fmt::format("--user {}:{}", uid, gid));
  if (own_.in_container) return exec(fmt::format("--user {}:{}", uid, gid));
  return fmt::format("sudo -u '#{}' -g '#{}' {}", uid, gid, command_);
}

std::string Routes::with_capabilities(uint64_t capabilities) const {
  const Credentials& us = own_.credentials;
  const bool root_has_them = us.uids[1] != 0 && (us.bounding & capabilities) == capabilities;
  // With no id there is no engine to ask, as in a container that stands for a whole machine.
  const bool by_sudo = !own_.in_container || (own_.has_sudo && own_.container.empty());
  if (root_has_them && by_sudo) return "sudo " + command_;
  if (!own_.in_container || sidecar_) return unconfined();
  if (own_.in_pod) return in_pod("general");
  return exec(root_has_them ? "--user 0" : "--privileged --user 0");
}

std::string Routes::unconfined() const {
  if (!own_.in_container) return "sudo systemd-run --pty " + command_ + "  # outside this service";
  const char* where = own_.in_pod ? "node" : "host";
  if (own_.starts_command) {
    return fmt::format("sudo hotstack --container {}  # on the {}, while the command runs alone",
                       container_, where);
  }
  const std::string selector = own_.sees_hosts_pids ? "" : " --container " + container_;
  return fmt::format("sudo hotstack {}{}  # on the {}", arguments_, selector, where);
}

std::string Routes::restarted_with(const std::string& options) const {
  if (!sidecar_) return fmt::format("{} run {} ...  # when it next starts", own_.engine, options);
  return fmt::format("{} run --pid {} {} ...  # for hotstack's own container; the target runs on",
                     own_.engine, own_.sees_hosts_pids ? "host" : "container:" + container_,
                     options);
}

std::string Routes::in_pod(const std::string& profile) const {
  return fmt::format(
      "kubectl debug -it POD --target CONTAINER --image IMAGE --profile {} -- /hotstack {}",
      profile, arguments_);
}

std::string Routes::here(const std::string& arguments) const {
  return fmt::format("{} {} {}", own_.program, arguments, pid_);
}

std::string in_a_sentence(const std::string& route) {
  const size_t comment = route.rfind("  # ");
  if (comment == std::string::npos) return "run `" + route + "`";
  return fmt::format("run `{}` {}", route.substr(0, comment), route.substr(comment + 4));
}

}  // namespace hotstack
