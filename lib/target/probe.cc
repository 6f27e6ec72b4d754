#include "target/probe.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include "os/parse.h"
#include "os/seccomp.h"
#include "os/tasks/helper.h"
#include "target/user_namespace.h"

namespace hotstack {
namespace {

// Capabilities that count only in the first user namespace are best simply tried.
bool can_open_mapped_files() {
  const auto mappings = parse_maps(read_file("/proc/self/maps").value_or(""));
  for (const Mapping& mapping : mappings) {
    if (mapping.inode == 0) continue;
    const AddressRange& range = mapping.range;
    return static_cast<bool>(Fd::open(
        fmt::format("/proc/self/map_files/{:x}-{:x}", range.start.value, range.end.value), O_PATH));
  }
  return false;
}

}  // namespace

std::optional<Access> probe_access(const Target& target) {
  const pid_t thread = target.dir.live_thread().value_or(target.pid);
  constexpr int kRefused = 77;
  // Opening `mem` takes the same check as attaching, and reads nothing.
  const auto open_files = [&] {
    const Target reopened = open_target(target.pid);
    enter_user_namespace_of({&reopened, 1});
    for (const char* name : {"maps", "mem"}) {
      const auto file = Fd::open(fmt::format("/proc/{}/task/{}/{}", target.pid, thread, name));
      if (!file && file.error().refused()) return kRefused;
    }
    return 0;
  };
  constexpr auto kPatience = std::chrono::seconds(3);
  const HelperOutput output = run_helper(open_files, kPatience, kPatience);
  if (!output.finished) return std::nullopt;
  if (output.status != 0 && output.status != kRefused) throw NothingToProfile(output.bytes);
  return output.status == kRefused ? Access::refused : Access::granted;
}

std::vector<Obstacle> find_missing_extras(const OwnAccess& own) {
  const std::string privileged = privileged_command(own);
  std::vector<Obstacle> missing;
  if (!can_open_mapped_files()) {
    missing.push_back(
        {"without CAP_SYS_ADMIN, a library that was deleted or replaced since it was loaded keeps "
         "only its exported names",
         {privileged}});
  }
  if (const auto stack = read_file("/proc/self/stack"); !stack && stack.error().refused()) {
    missing.push_back(
        {"without CAP_SYS_ADMIN, the kernel stacks of sleeping threads cannot be read",
         {privileged}});
  }
  const int paranoid =
      parse_integer<int>(trim(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("")))
          .value_or(0);
  if (filtered_calls().perf_event_open) {
    missing.push_back(
        {"a seccomp filter forbids perf events, so --no-stop cannot see running threads",
         {own.in_container
              ? "docker run --cap-add PERFMON ...  # when it next starts"
              : "SystemCallFilter=perf_event_open  # in the unit that runs hotstack"}});
  } else if (paranoid > 2 && !own.credentials.has(CAP_SYS_ADMIN)) {
    missing.push_back(
        {fmt::format("perf_event_paranoid is {}, so --no-stop cannot see running threads",
                     paranoid),
         {privileged, "sudo sysctl kernel.perf_event_paranoid=2"}});
  }
  return missing;
}

}  // namespace hotstack
