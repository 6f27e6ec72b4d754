// What the kernel looks at when one process asks to read or trace another. Nothing here blocks.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/proc/proc_dir.h"

namespace hotstack {

struct Credentials {
  std::array<uint32_t, 3> uids{};  // real, effective, saved
  std::array<uint32_t, 3> gids{};
  uint64_t permitted = 0;  // capabilities
  uint64_t effective = 0;
  uint64_t bounding = 0;

  bool has(int capability) const { return ((effective >> capability) & 1) != 0; }
};
std::optional<Credentials> parse_credentials(std::string_view status);

// hotstack's side.
struct OwnAccess {
  std::string program = "hotstack";  // as a shell, sudo or an engine will find it
  std::string arguments;  // quoted for a shell; empty if they would not profile the target again
  bool starts_command = false;  // then they end with "-- CMD", as its own words may hold secrets
  Credentials credentials;
  std::string uid_map;
  int ptrace_scope = 0;         // Yama's; 0 without it
  bool filters_ptrace = false;  // seccomp does
  bool filters_perf = false;
  std::string apparmor;                // such as "docker-default (enforce)"
  bool apparmor_forbids = false;       // tracing within that profile; see `with_apparmor_tried`
  std::string selinux;                 // our context, if SELinux is enforcing
  bool selinux_denies_ptrace = false;  // the boolean deny_ptrace
  std::string hidepid;                 // the option of /proc; empty if it hides nothing
  bool in_container = false;
  bool in_pod = false;
  bool sees_hosts_pids = false;
  bool has_sudo = false;
  std::string container;  // its id, where that can be told
  std::string engine = "docker";
};
OwnAccess read_own_access();
// Without what seccomp filters, since finding that out forks.
OwnAccess read_own_access_without_trials();
// A profile cannot be read, but it can be tried on a child. The first call under one forks.
OwnAccess with_apparmor_tried(OwnAccess own);

// The target's side.
struct TargetAccess {
  pid_t pid = 0;
  std::string name;
  std::optional<Credentials> credentials;  // none if /proc hides the process
  std::string uid_map;
  bool dumpable = true;
  bool descendant = false;  // of hotstack
  pid_t tracer = 0;
  std::string tracer_name;
  std::string container;       // its id, if known and not nested in hotstack's
  std::string security_label;  // AppArmor's or SELinux's
};
TargetAccess read_target_access(pid_t pid, const ProcDir& dir);

// The hidepid option of /proc in the text of mountinfo, or "" if it hides nothing.
std::string parse_hidepid(std::string_view mountinfo);
// To end a message that something was not found: "; " and a word on hidepid if it applies, or "".
std::string hidepid_note();

}  // namespace hotstack
