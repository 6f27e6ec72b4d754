#include "target/probe.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <unistd.h>

#include "os/tasks/helper.h"
#include "target/routes.h"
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

std::optional<Allowed> probe_access(const Target& target) {
  const pid_t thread = target.dir.live_thread().value_or(target.pid);
  constexpr int kRefused = 77;
  constexpr int kOnlyReading = 78;
  // Opening `mem` takes the same check as attaching, and reads nothing.
  const auto open_files = [&] {
    const Target reopened = open_target(target.pid);
    enter_user_namespace_of({&reopened, 1});
    for (const auto& [name, status] : {std::pair("maps", kRefused), {"mem", kOnlyReading}}) {
      const auto file = Fd::open(fmt::format("/proc/{}/task/{}/{}", target.pid, thread, name));
      if (!file && file.error().refused()) return status;
    }
    return 0;
  };
  constexpr auto kPatience = std::chrono::seconds(3);
  const HelperOutput output = run_helper(open_files, kPatience, kPatience);
  if (!output.finished) return std::nullopt;
  if (output.status == kRefused) return Allowed::nothing;
  if (output.status == kOnlyReading) return Allowed::reading;
  if (output.status != 0) throw NothingToProfile(output.bytes);
  return Allowed::tracing;
}

std::optional<Obstacle> find_unseen_sleepers(const OwnAccess& own, const TargetAccess& target) {
  if (access("/proc/self/syscall", F_OK) == 0) return std::nullopt;
  return Obstacle{
      "this kernel's /proc does not show sleeping threads, so they have no stacks",
      {Routes(own, target).here("--always-stop") + "  # may make calls such as epoll_wait fail"},
      Reach::option};
}

std::vector<Obstacle> find_missing_extras(const OwnAccess& own, const TargetAccess& target) {
  const Routes routes(own, target);
  // Only the first user namespace's capabilities count, and a pod's general profile lacks this one.
  const std::string privileged = own.credentials.has(CAP_SYS_ADMIN) || own.in_pod
                                     ? routes.unconfined()
                                     : routes.with_capabilities(1U << CAP_SYS_ADMIN);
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
  return missing;
}

}  // namespace hotstack
