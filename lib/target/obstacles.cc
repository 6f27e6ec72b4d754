#include "target/obstacles.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>

#include "os/parse.h"
#include "target/describe.h"
#include "target/routes.h"

namespace hotstack {
namespace {

enum class UserNamespace { same, owned, below, outside };

// Where the target's user namespace lies, from its uid_map as we see it. Its link under ns/ would
// say more, but only to those who already have access.
UserNamespace locate_user_namespace(const OwnAccess& own, const TargetAccess& target) {
  if (target.uid_map == own.uid_map || target.uid_map.empty()) return UserNamespace::same;
  constexpr std::string_view kAll = "4294967295";
  UserNamespace place = UserNamespace::below;
  for (std::string_view lines = target.uid_map; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    take_word(line);
    const std::string_view outer = take_word(line);
    const std::string_view count = take_word(line);
    if (outer == kAll || count == kAll) return UserNamespace::outside;
    // Whoever makes a namespace maps their own id into it, and has every capability there.
    const uint32_t us = own.credentials.uids[1];
    if (us != 0 && count == "1" && parse_integer<uint32_t>(outer) == us)
      place = UserNamespace::owned;
  }
  return place;
}

// Collects the obstacles between two sides.
class Inquiry {
 public:
  Inquiry(const OwnAccess& own, const TargetAccess& target)
      : own_(own),
        target_(target),
        place_(locate_user_namespace(own, target)),
        capable_(place_ == UserNamespace::owned ||
                 (place_ != UserNamespace::outside && own.credentials.has(CAP_SYS_PTRACE))),
        routes_(own, target) {}

  std::vector<Obstacle> about_target(Access access) && {
    if (access == Access::refused) check_rights();
    check_seccomp();
    check_tracer();
    if (access == Access::refused) {
      check_apparmor();
      check_selinux();
      if (found_.empty()) add_unknown_cause();
    }
    return take();
  }

  std::vector<Obstacle> about_command() && {
    check_yama();
    if (own_.apparmor_forbids) check_apparmor();
    if (own_.selinux_denies_ptrace) check_selinux();
    return take();
  }

  std::vector<Obstacle> in_general() && {
    if (!capable_) {
      add(fmt::format(
              "hotstack lacks CAP_SYS_PTRACE, so it can read only the dumpable processes of uid {}",
              own_.credentials.uids[0]),
          gain_capability());
      if (!own_.hidepid.empty()) check_hidepid();
    }
    check_yama();
    check_seccomp();
    check_apparmor();
    check_selinux();
    return take();
  }

 private:
  void add(std::string cause, std::vector<std::string> fixes, Reach reach = Reach::capability) {
    found_.push_back({std::move(cause), std::move(fixes), reach});
  }

  std::vector<Obstacle> take() {
    std::ranges::stable_sort(found_, std::greater(), &Obstacle::reach);
    return std::move(found_);
  }

  // The files of /proc/PID have modes too.
  std::string privileged() const {
    return routes_.with_capabilities(1U << CAP_SYS_PTRACE | 1U << CAP_DAC_OVERRIDE);
  }

  std::vector<std::string> gain_capability() const {
    std::vector<std::string> fixes = {privileged()};
    if (!own_.in_container) return fixes;
    const bool container_has_it = ((own_.credentials.bounding >> CAP_SYS_PTRACE) & 1) != 0;
    if (!own_.in_pod && !container_has_it)
      fixes.push_back(routes_.restarted_with("--cap-add SYS_PTRACE"));
    const std::string other = fixes[0] == routes_.unconfined() && own_.in_pod
                                  ? routes_.in_pod("general")
                                  : routes_.unconfined();
    if (other != fixes[0]) fixes.push_back(other);
    return fixes;
  }

  // `option` is the engine's for lifting what confines a container.
  std::vector<std::string> escape(const std::string& option) const {
    if (!own_.in_container) return {routes_.unconfined()};
    return {routes_.unconfined(),
            own_.in_pod ? routes_.in_pod("sysadmin")
                        : routes_.restarted_with("--cap-add SYS_PTRACE --security-opt " + option)};
  }

  void check_rights() {
    if (target_.credentials) {
      check_identity(*target_.credentials);
    } else {
      check_hidepid();
    }
    check_yama();
    const bool needs_capability = !found_.empty() && !capable_ && place_ != UserNamespace::outside;
    if (needs_capability) add("hotstack lacks CAP_SYS_PTRACE", gain_capability());
    check_file_modes();
  }

  void check_identity(const Credentials& them) {
    if (place_ == UserNamespace::outside) {
      add("it is outside hotstack's user namespace, where hotstack's capabilities do not count",
          {"sudo " + routes_.command() + "  # outside the user namespace"}, Reach::outside);
      return;
    }
    if (capable_) return;
    const Credentials& us = own_.credentials;
    const auto other_uid =
        std::ranges::find_if(them.uids, [&](uint32_t id) { return id != us.uids[0]; });
    const auto other_gid =
        std::ranges::find_if(them.gids, [&](uint32_t id) { return id != us.gids[0]; });
    const auto uniform = [](const auto& ids) { return std::ranges::count(ids, ids[0]) == 3; };
    const bool being_it_is_enough = uniform(them.uids) && uniform(them.gids) && target_.dumpable &&
                                    own_.ptrace_scope == 0 && place_ == UserNamespace::same &&
                                    them.uids[0] != 0 && them.permitted == 0;
    std::vector<std::string> become = {privileged()};
    if (being_it_is_enough && !own_.in_pod)
      become.push_back(routes_.as_user(them.uids[0], them.gids[0]));
    if (other_uid != them.uids.end()) {
      add(fmt::format("it belongs to another user: uid {}, and hotstack runs as uid {}", *other_uid,
                      us.uids[0]),
          become);
    } else if (other_gid != them.gids.end()) {
      add(fmt::format("it belongs to another group: gid {}, and hotstack runs as gid {}",
                      *other_gid, us.gids[0]),
          become);
    } else if (place_ == UserNamespace::below) {
      add("it is in a user namespace that another user made", {privileged()});
    } else if ((them.permitted & ~us.permitted) != 0) {
      add("it holds capabilities that hotstack does not", {privileged()});
    }
    if (!target_.dumpable) {
      add("it is not dumpable: it changed its user, is set-uid, or called prctl(PR_SET_DUMPABLE, "
          "0)",
          {privileged()});
    }
  }

  // /proc/PID/syscall is for its owner alone, and CAP_SYS_PTRACE does not lift file modes.
  void check_file_modes() {
    const Credentials& us = own_.credentials;
    if (place_ == UserNamespace::owned && target_.credentials &&
        target_.credentials->uids[1] != us.uids[1]) {
      add("it runs under a subordinate id, and hotstack enters a user namespace only if every "
          "target is in it",
          {privileged(), fmt::format("{} {}  # by itself", own_.program, target_.pid)});
    }
    if (!target_.credentials || !us.has(CAP_SYS_PTRACE) || place_ == UserNamespace::owned ||
        place_ == UserNamespace::outside || us.has(CAP_DAC_OVERRIDE) ||
        us.has(CAP_DAC_READ_SEARCH)) {
      return;
    }
    const uint32_t owner = target_.dumpable ? target_.credentials->uids[1] : 0;
    if (owner == us.uids[1]) return;
    add(fmt::format("its files in /proc belong to uid {}, and hotstack lacks CAP_DAC_READ_SEARCH",
                    owner),
        {privileged()});
  }

  void check_hidepid() {
    if (own_.hidepid.empty()) return;
    add(fmt::format("/proc is mounted with hidepid={}, which hides the processes of other users",
                    own_.hidepid),
        {privileged(), "sudo mount -o remount,hidepid=0 /proc  # shows them to every user"});
  }

  void check_yama() {
    const int scope = own_.ptrace_scope;
    // A command that hotstack starts is its descendant, which is all that level 1 asks.
    const std::string lower = fmt::format(
        "sudo sysctl kernel.yama.ptrace_scope={:d}  # {}for every user, until the next boot",
        target_.descendant, own_.in_container ? "on the host; " : "");
    if (scope >= 3) {
      add("Yama's ptrace_scope is 3, which forbids all tracing until the next boot",
          {"echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/zz-ptrace.conf  # then "
           "reboot"},
          Reach::setting);
    } else if (scope == 2 && !capable_) {
      std::vector<std::string> fixes = {privileged(), lower};
      if (target_.descendant) fixes = {lower, privileged() + "  # the command runs as root then"};
      add("Yama's ptrace_scope is 2, which allows tracing only with CAP_SYS_PTRACE", fixes);
    } else if (scope == 1 && !capable_ && !target_.descendant) {
      add("Yama's ptrace_scope is 1, which lets hotstack trace only what it started",
          {privileged(), own_.program + " -- COMMAND  # start it under hotstack", lower});
    }
  }

  // A filter on process_vm_readv alone is no obstacle, since /proc/PID/mem serves as well.
  void check_seccomp() {
    if (!own_.filters_ptrace) return;
    std::vector<std::string> fixes = escape("seccomp=unconfined");
    if (!own_.in_container)
      fixes.emplace_back("SystemCallFilter=ptrace  # in the unit that runs hotstack");
    add("a seccomp filter on hotstack forbids ptrace", fixes, Reach::outside);
  }

  void check_tracer() {
    if (target_.tracer == 0) return;
    add(fmt::format(
            "it is traced by {} (pid {}), and a thread can have only one tracer",
            target_.tracer_name.empty() ? "another process" : plain_text(target_.tracer_name),
            target_.tracer),
        {routes_.here("--no-stop"),
         fmt::format("kill {}  # or detach from within it", target_.tracer)},
        Reach::option);
  }

  void check_apparmor() {
    const auto enforced = [](std::string_view label) {
      return label.ends_with(" (enforce)") || label.ends_with(" (kill)");
    };
    const auto profile = [](std::string_view label) {
      return plain_text(label.substr(0, label.rfind(" (")));
    };
    if (!enforced(own_.apparmor)) {
      if (!enforced(target_.security_label) || !found_.empty()) return;
      add(fmt::format("AppArmor confines it with the profile {}, which may forbid being traced",
                      profile(target_.security_label)),
          {"sudo apparmor_parser --replace FILE  # after adding to that profile: ptrace (readby, "
           "tracedby),"},
          Reach::setting);
      return;
    }
    const std::string confines =
        "AppArmor confines hotstack with the profile " + profile(own_.apparmor);
    const auto fixes = escape("apparmor=unconfined");
    if (own_.apparmor_forbids) {
      add(confines + ", which forbids tracing", fixes, Reach::outside);
    } else if (target_.security_label.empty()) {
      add(confines + ", which may forbid tracing what runs under another", fixes, Reach::suspicion);
    } else if (target_.security_label != own_.apparmor) {
      // The engines' profiles allow tracing only within the profile.
      add(fmt::format("{}, and the target is {}", confines,
                      target_.security_label == "unconfined"
                          ? "outside it, as a --privileged container is"
                          : "under " + profile(target_.security_label)),
          fixes, Reach::outside);
    }
  }

  void check_selinux() {
    if (own_.selinux.empty()) return;
    if (own_.selinux_denies_ptrace) {
      add("SELinux has deny_ptrace on", {"sudo setsebool deny_ptrace off"}, Reach::setting);
      return;
    }
    const bool free = own_.selinux.find(":unconfined_t:") != std::string::npos ||
                      own_.selinux.find(":spc_t:") != std::string::npos;
    if (free) return;
    std::vector<std::string> fixes = escape("label=disable");
    if (!own_.in_container) {
      fixes = {
          "sudo ausearch -m avc -ts recent | audit2allow -M hotstack && sudo semodule -i "
          "hotstack.pp"};
    }
    add(fmt::format("SELinux confines hotstack as {}, which may forbid tracing",
                    plain_text(own_.selinux)),
        fixes, Reach::suspicion);
  }

  void add_unknown_cause() {
    if (capable_) {
      add("a security module such as Landlock, a sandbox, or a tracer outside this pid namespace "
          "is in the way",
          {own_.in_container ? routes_.unconfined()
                             : "sudo dmesg | grep -iE 'denied|ptrace'  # shows which"},
          Reach::outside);
    } else {
      // Root owns its files in /proc either way, so they do not tell whether it is dumpable.
      add("hotstack lacks CAP_SYS_PTRACE, and the process may be one that is not dumpable",
          gain_capability());
    }
  }

  const OwnAccess& own_;
  const TargetAccess& target_;
  const UserNamespace place_;
  const bool capable_;  // of CAP_SYS_PTRACE, over the target
  const Routes routes_;
  std::vector<Obstacle> found_;
};

}  // namespace

std::vector<Obstacle> find_obstacles(const OwnAccess& own, const TargetAccess& target,
                                     Access access) {
  return Inquiry(own, target).about_target(access);
}

std::vector<Obstacle> find_general_obstacles(const OwnAccess& own) {
  const TargetAccess anyone;
  return Inquiry(own, anyone).in_general();
}

std::vector<Obstacle> find_obstacles_to_command(const OwnAccess& own) {
  const TargetAccess command{.descendant = true};
  return Inquiry(own, command).about_command();
}

std::string perf_fix(const OwnAccess& own, const TargetAccess& target) {
  const Routes routes(own, target);
  // `docker exec --privileged` keeps the filter, and a user namespace's capabilities do not count.
  // CAP_PERFMON is too little: above level 2, Debian's and Ubuntu's kernels want CAP_SYS_ADMIN.
  return own.filters_perf || own.in_pod || own.credentials.has(CAP_SYS_ADMIN)
             ? routes.unconfined()
             : routes.with_capabilities(1U << CAP_SYS_ADMIN);
}

std::string list_obstacles(const std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const Obstacle& obstacle : obstacles) {
    text += (text.empty() ? "  - " : "\n  - ") + obstacle.cause;
    for (const std::string& fix : obstacle.fixes) {
      text += (&fix == &obstacle.fixes.front() ? "\n      fix: " : "\n       or: ") + fix;
    }
  }
  return text;
}

}  // namespace hotstack
