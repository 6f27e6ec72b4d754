#include "target/obstacles.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/capability.h>

#include <algorithm>

#include "os/parse.h"
#include "target/container.h"
#include "target/describe.h"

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
        pid_(target.pid == 0 ? "PID" : std::to_string(target.pid)),
        command_(own.program + " " + (own.arguments.empty() ? pid_ : own.arguments)),
        container_(own.container.empty() ? "CONTAINER"
                                         : shell_word(short_container_id(own.container))) {}

  std::vector<Obstacle> about_target(Access access) && {
    if (access == Access::refused) check_rights();
    check_seccomp();
    check_tracer();
    if (access == Access::refused) {
      check_apparmor();
      check_selinux();
      if (found_.empty()) add_unknown_cause();
    }
    return std::move(found_);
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
    return std::move(found_);
  }

  // The one best way to run with CAP_SYS_PTRACE.
  std::string privileged() const { return gain_capability().front(); }

 private:
  void add(std::string cause, std::vector<std::string> fixes) {
    found_.push_back({std::move(cause), std::move(fixes)});
  }

  std::string exec_words() const {
    return own_.engine + (own_.arguments.starts_with("top ") ? " exec -it" : " exec");
  }

  std::string from_host() const {
    return fmt::format("sudo hotstack --container {} {}  # on the host", container_, pid_);
  }

  std::vector<std::string> gain_capability() const {
    const Credentials& us = own_.credentials;
    const bool root_has_it = us.uids[1] != 0 && ((us.bounding >> CAP_SYS_PTRACE) & 1) != 0;
    const std::string sudo = "sudo " + command_;
    if (!own_.in_container && root_has_it) return {sudo};
    if (!own_.in_container)
      return {"sudo systemd-run --pty " + command_ + "  # outside this service's limits"};
    std::vector<std::string> fixes = {
        fmt::format("{} --privileged --user 0 {} {}", exec_words(), container_, command_),
        own_.engine + " run --cap-add SYS_PTRACE ...  # when it next starts",
        "kubectl debug -it POD --target CONTAINER --image IMAGE --profile general -- hotstack " +
            pid_,
        from_host()};
    if (root_has_it) fixes.insert(fixes.begin(), sudo);
    return fixes;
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
          {"sudo " + command_ + "  # outside the user namespace"});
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
    std::string become = privileged();
    if (being_it_is_enough) {
      become = own_.in_container
                   ? fmt::format("{} --user {}:{} {} {}", exec_words(), them.uids[0], them.gids[0],
                                 container_, command_)
                   : fmt::format("sudo -u '#{}' -g '#{}' {}", them.uids[0], them.gids[0], command_);
    }
    if (other_uid != them.uids.end()) {
      add(fmt::format("it belongs to another user: uid {}, and hotstack runs as uid {}", *other_uid,
                      us.uids[0]),
          {become});
    } else if (other_gid != them.gids.end()) {
      add(fmt::format("it belongs to another group: gid {}, and hotstack runs as gid {}",
                      *other_gid, us.gids[0]),
          {become});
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
          {own_.program + " " + pid_ + "  # by itself", privileged()});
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
    const std::string lower = fmt::format(
        "sudo sysctl kernel.yama.ptrace_scope=0  # {}for every user, until the next boot",
        own_.in_container ? "on the host; " : "");
    if (scope >= 3) {
      add("Yama's ptrace_scope is 3, which forbids all tracing until the next boot",
          {"echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/zz-ptrace.conf  # then "
           "reboot"});
    } else if (scope == 2 && !capable_) {
      add("Yama's ptrace_scope is 2, which allows tracing only with CAP_SYS_PTRACE",
          {privileged(), lower});
    } else if (scope == 1 && !capable_ && !target_.descendant) {
      add("Yama's ptrace_scope is 1, which lets hotstack trace only what it started",
          {privileged(), own_.program + " -- COMMAND  # start it under hotstack", lower});
    }
  }

  void check_seccomp() {
    if (own_.filtered_calls.empty()) return;
    std::string cause = fmt::format("a seccomp filter on hotstack forbids {}",
                                    fmt::join(own_.filtered_calls, " and "));
    if (own_.in_container) {
      add(std::move(cause),
          {from_host(), own_.engine + " run --cap-add SYS_PTRACE --security-opt seccomp=unconfined "
                                      "...  # when it next starts"});
    } else {
      add(std::move(cause),
          {"sudo systemd-run --pty " + command_ + "  # outside the filter",
           "SystemCallFilter=ptrace process_vm_readv  # in the unit that runs hotstack"});
    }
  }

  void check_tracer() {
    if (target_.tracer == 0) return;
    add(fmt::format(
            "it is traced by {} (pid {}), and a thread can have only one tracer",
            target_.tracer_name.empty() ? "another process" : plain_text(target_.tracer_name),
            target_.tracer),
        {own_.program + " --no-stop " + pid_,
         fmt::format("kill {}  # or detach from within it", target_.tracer)});
  }

  void check_apparmor() {
    const auto enforced = [](std::string_view label) {
      return label.ends_with(" (enforce)") || label.ends_with(" (kill)");
    };
    const auto profile = [](std::string_view label) {
      return plain_text(label.substr(0, label.rfind(" (")));
    };
    if (enforced(own_.apparmor)) {
      std::string cause =
          fmt::format("AppArmor confines hotstack with the profile {}, which may forbid tracing",
                      profile(own_.apparmor));
      // Current engines' profiles allow tracing within the profile; older and custom ones do not.
      if (own_.apparmor == target_.security_label && !found_.empty())
        cause += "; try the fixes above first";
      if (own_.in_container) {
        add(std::move(cause),
            {from_host(), own_.engine +
                              " run --cap-add SYS_PTRACE --security-opt apparmor=unconfined "
                              "...  # when it next starts"});
      } else {
        add(std::move(cause), {"sudo systemd-run --pty " + command_ + "  # outside the profile"});
      }
    } else if (enforced(target_.security_label) && found_.empty()) {
      add(fmt::format("AppArmor confines it with the profile {}, which may forbid being traced",
                      profile(target_.security_label)),
          {"sudo apparmor_parser --replace FILE  # after adding to that profile: ptrace (readby, "
           "tracedby),"});
    }
  }

  void check_selinux() {
    if (own_.selinux.empty()) return;
    if (own_.selinux_denies_ptrace) {
      add("SELinux has deny_ptrace on", {"sudo setsebool deny_ptrace off"});
      return;
    }
    const bool free = own_.selinux.find(":unconfined_t:") != std::string::npos ||
                      own_.selinux.find(":spc_t:") != std::string::npos;
    if (free) return;
    std::string cause = fmt::format("SELinux confines hotstack as {}, which may forbid tracing",
                                    plain_text(own_.selinux));
    if (own_.in_container) {
      add(std::move(cause), {from_host(),
                             "podman run --cap-add SYS_PTRACE --security-opt label=disable ...  # "
                             "when it next starts"});
    } else {
      add(std::move(cause), {"sudo ausearch -m avc -ts recent | audit2allow -M hotstack && sudo "
                             "semodule -i hotstack.pp"});
    }
  }

  void add_unknown_cause() {
    if (capable_) {
      add("a security module such as Landlock, a sandbox, or a tracer outside this pid namespace "
          "is in the way",
          {own_.in_container ? from_host()
                             : "sudo dmesg | grep -iE 'denied|ptrace'  # shows which"});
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
  const std::string pid_;
  const std::string command_;
  const std::string container_;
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

std::string privileged_command(const OwnAccess& own) {
  const TargetAccess anyone;
  return Inquiry(own, anyone).privileged();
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
