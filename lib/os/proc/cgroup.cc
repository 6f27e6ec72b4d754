#include "os/proc/cgroup.h"

#include <unistd.h>

#include <algorithm>

#include "os/fd.h"
#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/mounts.h"

namespace hotstack {
namespace {

bool serves(std::string_view list, std::string_view controller) {
  if (controller.empty()) return list.empty();
  while (!list.empty()) {
    if (take_until(list, ',') == controller) return true;
  }
  return false;
}

std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo) {
  std::vector<CgroupMount> mounts;
  for (const Mount& mount : parse_mounts(mountinfo)) {
    if (mount.type != "cgroup" && mount.type != "cgroup2") continue;
    mounts.push_back({mount.type == "cgroup" ? mount.options : "", mount.root, mount.folder});
  }
  return mounts;
}

}  // namespace

std::vector<CgroupMembership> parse_cgroups(std::string_view text) {
  std::vector<CgroupMembership> memberships;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (line.starts_with('/')) memberships.push_back({std::string(controllers), std::string(line)});
  }
  return memberships;
}

std::string read_cgroup_text(const ProcDir& process) {
  std::string text = process.read("cgroup").value_or("");
  // Version 1 shows a thread that has exited at the root of every hierarchy.
  const bool may_have_exited = std::ranges::all_of(parse_cgroups(text), [](const auto& membership) {
    return membership.controllers.empty() || membership.path == "/";
  });
  if (text.starts_with("0::") || !may_have_exited || process.thread_count().value_or(0) < 2) {
    return text;
  }
  const std::optional<pid_t> tid = process.live_thread();
  return tid ? process.read(task_path(*tid, "cgroup")).value_or(text) : text;
}

std::string read_cgroup_text(pid_t pid) {
  const auto process = ProcDir::open(pid);
  return process ? read_cgroup_text(*process) : "";
}

const std::vector<CgroupMount>& cgroup_mounts() {
  static const auto mounts = parse_cgroup_mounts(read_file("/proc/self/mountinfo").value_or(""));
  return mounts;
}

std::optional<std::string> cgroup_folder(const std::vector<CgroupMembership>& memberships,
                                         std::string_view controller,
                                         const std::vector<CgroupMount>& mounts) {
  for (const CgroupMembership& membership : memberships) {
    if (!serves(membership.controllers, controller)) continue;
    for (const CgroupMount& mount : mounts) {
      const std::string root = mount.root == "/" ? "" : mount.root;
      const std::string path = membership.path + "/";
      // A cgroup outside our cgroup namespace begins with "/..", which leads out of the mount.
      if (serves(mount.options, controller) && path.starts_with(root + "/") &&
          path.find("/../", root.size()) == std::string::npos) {
        return mount.folder + membership.path.substr(root.size());
      }
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> CgroupPlace::number(const char* file) const {
  return number_after(read_file(folder + file).value_or(""), "");
}

std::optional<uint64_t> CgroupPlace::limit(const char* file) const {
  // "max" and -1 are no numbers, but version 1 writes the lack of a limit on memory as a large one.
  constexpr uint64_t kNoLimit = uint64_t{1} << 60;
  const auto most = number(file);
  return most < kNoLimit ? most : std::nullopt;
}

std::vector<CgroupPlace> cgroups_upward(const std::vector<CgroupMembership>& memberships,
                                        std::string_view controller,
                                        const std::vector<CgroupMount>& mounts) {
  std::vector<CgroupPlace> places;
  auto folder = cgroup_folder(memberships, controller, mounts);
  if (!folder) folder = cgroup_folder(memberships, "", mounts);
  if (!folder) return places;
  if (folder->ends_with('/')) folder->pop_back();
  for (; access((*folder + "/cgroup.procs").c_str(), F_OK) == 0;
       folder->resize(folder->rfind('/'))) {
    for (const CgroupMount& mount : mounts) {
      if (!(*folder + "/").starts_with(mount.folder + "/")) continue;
      const std::string name =
          (mount.root == "/" ? "" : mount.root) + folder->substr(mount.folder.size());
      places.push_back({*folder + "/", name.empty() ? "/" : name});
      break;
    }
  }
  return places;
}

}  // namespace hotstack
