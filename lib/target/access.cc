#include "target/access.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/mounts.h"
#include "os/seccomp.h"
#include "target/container.h"
#include "target/describe.h"

namespace hotstack {
namespace {

// A one-line file of /proc or /sys, or "".
std::string setting(Result<std::string> text) {
  return std::string(trim(std::move(text).value_or("").c_str()));
}

bool exists(const char* path) { return access(path, F_OK) == 0; }

bool in_first_pid_namespace() {
  constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO
  struct stat info {};
  return stat("/proc/self/ns/pid", &info) != 0 || info.st_ino == kFirstPidNamespace;
}

bool runs_in_pod() { return std::getenv("KUBERNETES_SERVICE_HOST") != nullptr; }

bool runs_in_container() {
  return !in_first_pid_namespace() || exists("/.dockerenv") || exists("/run/.containerenv") ||
         !own_container().empty() || runs_in_pod();
}

// A cgroup namespace hides our own cgroup's path, and the id with it.
std::string own_container_id(std::string_view mountinfo) {
  if (!own_container().empty()) return own_container();
  const std::string id = container_in_mounts(mountinfo, "/run/.containerenv");
  return id.empty() ? container_in_mounts(mountinfo, "/etc/hostname") : id;
}

std::string own_program() {
  const auto self = ProcDir::open(getpid());
  const std::string path = self ? self->read_link("exe").value_or("") : "";
  const bool on_every_path = path == "/usr/bin/hotstack" || path == "/usr/local/bin/hotstack";
  return on_every_path || !exists(path.c_str()) ? "hotstack" : shell_word(path);
}

std::string own_arguments() {
  const std::string text = read_file("/proc/self/cmdline").value_or("");
  std::string_view words = text;
  take_until(words, '\0');
  std::string arguments;
  while (!words.empty()) {
    const std::string_view word = take_until(words, '\0');
    if (arguments.empty() && word == "doctor") return "";
    arguments += (arguments.empty() ? "" : " ") + shell_word(word);
    if (word == "--") return arguments + " CMD";
  }
  return arguments;
}

// Whether the kernel refuses us that file of a child that is like us in every way.
bool is_closed_in_child(const char* file) {
  Pipe ready = Pipe::create();
  Pipe gate = Pipe::create();
  const auto await_byte = [](const Pipe& pipe) {
    char byte = 0;
    return TEMP_FAILURE_RETRY(read(pipe.read.get(), &byte, 1)) == 1;
  };
  const pid_t child = fork();
  if (child < 0) return false;
  if (child == 0) {
    gate.write.reset();
    // An exec that gained capabilities, as `docker exec --user 0` can, has left us not dumpable.
    prctl(PR_SET_DUMPABLE, 1);
    write_all(ready.write.get(), "x");
    _exit(await_byte(gate) ? 0 : 1);
  }
  ready.write.reset();
  const bool there = await_byte(ready);
  const auto opened = Fd::open("/proc/" + std::to_string(child) + "/" + file);
  // A profile may forbid signals too, so the child is ended through the pipe.
  write_all(gate.write.get(), "x");
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return there && !opened && opened.error().refused();
}

bool descends_from_us(pid_t parent) {
  for (int steps = 0; steps < 1024 && parent > 0; ++steps) {
    if (parent == getpid()) return true;
    const auto dir = ProcDir::open(parent);
    parent = dir ? dir->status().value_or({}).parent : 0;
  }
  return false;
}

// Tracing is by thread, so any of them may be the one that is held.
void find_tracer(const ProcDir& dir, TargetAccess& target) {
  for (const pid_t thread : dir.list_ids("task").value_or({})) {
    const auto status = dir.thread_status(thread);
    if (!status || status->tracer == 0) continue;
    target.tracer = status->tracer;
    if (const auto tracer = ProcDir::open(status->tracer)) {
      const pid_t process = tracer->status().value_or({.process = status->tracer}).process;
      target.tracer = process == getpid() ? 0 : process;
    }
    if (target.tracer == 0) continue;
    const auto tracer = ProcDir::open(target.tracer);
    if (tracer) target.tracer_name = tracer->status().value_or({}).name;
    return;
  }
}

}  // namespace

std::optional<Credentials> parse_credentials(std::string_view status) {
  Credentials credentials;
  for (const auto& [key, ids] :
       {std::pair("Uid:", &credentials.uids), {"Gid:", &credentials.gids}}) {
    std::string_view words = line_after(status, key);
    for (uint32_t& id : *ids) {
      const auto value = parse_integer<uint32_t>(take_word(words));
      if (!value) return std::nullopt;
      id = *value;
    }
  }
  const auto mask = [&](std::string_view key) { return number_after(status, key, 16).value_or(0); };
  credentials.permitted = mask("CapPrm:");
  credentials.effective = mask("CapEff:");
  credentials.bounding = mask("CapBnd:");
  return credentials;
}

std::string parse_hidepid(std::string_view mountinfo) {
  std::string value;
  for (const Mount& mount : parse_mounts(mountinfo)) {
    if (mount.folder != "/proc") continue;
    // A later mount covers an earlier one.
    value.clear();
    for (std::string_view options = mount.options; !options.empty();) {
      std::string_view option = take_until(options, ',');
      if (take_until(option, '=') == "hidepid") value = option;
    }
  }
  return value == "0" || value == "off" ? "" : value;
}

std::string hidepid_note() {
  if (geteuid() == 0 || parse_hidepid(read_file("/proc/self/mountinfo").value_or("")).empty())
    return "";
  return "; /proc is mounted with hidepid, so other users' processes show only under sudo";
}

OwnAccess read_own_access_without_trials() {
  const std::string status = read_file("/proc/thread-self/status").value_or("");
  const std::string mounts = read_file("/proc/self/mountinfo").value_or("");
  OwnAccess own{
      .program = own_program(),
      .arguments = own_arguments(),
      .credentials = parse_credentials(status).value_or(Credentials{}),
      .uid_map = read_file("/proc/self/uid_map").value_or(""),
      .ptrace_scope =
          parse_integer<int>(setting(read_file("/proc/sys/kernel/yama/ptrace_scope"))).value_or(0),
      .hidepid = parse_hidepid(mounts),
      .in_container = runs_in_container(),
      .in_pod = runs_in_pod(),
      .sees_hosts_pids = in_first_pid_namespace(),
      .has_sudo = exists("/usr/bin/sudo"),
      .container = own_container_id(mounts),
      .engine = exists("/run/.containerenv") ? "podman" : "docker"};
  own.starts_command = (" " + own.arguments).ends_with(" -- CMD");

  // attr/current belongs to whichever of the two modules is loaded. AppArmor adds its mode.
  const std::string label = setting(read_file("/proc/self/attr/current"));
  own.apparmor = setting(read_file("/proc/self/attr/apparmor/current"));
  if (own.apparmor.empty() && label.ends_with(')')) own.apparmor = label;
  // A container sees no /sys/fs/selinux, but its type gives it away.
  if (setting(read_file("/sys/fs/selinux/enforce")) == "1" ||
      label.find(":container_t:") != std::string::npos) {
    own.selinux = label;
    own.selinux_denies_ptrace =
        setting(read_file("/sys/fs/selinux/booleans/deny_ptrace")).starts_with('1');
  }
  return own;
}

OwnAccess read_own_access() {
  OwnAccess own = read_own_access_without_trials();
  own.filters_ptrace = filtered_calls().ptrace;
  own.filters_perf = filtered_calls().perf_event_open;
  return own;
}

OwnAccess with_apparmor_tried(OwnAccess own) {
  if (!own.apparmor.ends_with(" (enforce)") || getuid() != geteuid() || getgid() != getegid())
    return own;
  // Opening `mem` is checked as tracing is, but where Yama forbids that only reading can be tried.
  const bool yama_allows = own.ptrace_scope <= (own.credentials.has(CAP_SYS_PTRACE) ? 2 : 1);
  static const bool forbids = is_closed_in_child(yama_allows ? "mem" : "maps");
  own.apparmor_forbids = forbids;
  return own;
}

TargetAccess read_target_access(pid_t pid, const ProcDir& dir) {
  TargetAccess target{.pid = pid};
  const std::string text = dir.read("status").value_or("");
  const auto status = parse_status(text);
  target.credentials = parse_credentials(text);
  if (!status || !target.credentials) return target;
  target.name = status->name;
  target.uid_map = dir.read("uid_map").value_or("");
  // A container nested in ours has other pids, and is reached by way of ours.
  if (status->inner_id() == 0 || in_first_pid_namespace())
    target.container = container_of(dir, *status);
  target.descendant = descends_from_us(status->parent);
  target.security_label = setting(dir.read("attr/apparmor/current"));
  if (target.security_label.empty()) target.security_label = setting(dir.read("attr/current"));
  // The files of a process that is not dumpable belong to root.
  if (struct stat info{}; status->has_memory && fstatat(dir.fd(), "status", &info, 0) == 0) {
    target.dumpable = info.st_uid == target.credentials->uids[1];
  }
  find_tracer(dir, target);
  return target;
}

}  // namespace hotstack
