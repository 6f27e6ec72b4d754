#include "os/proc/foreign_cgroups.h"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "os/files/root_dir.h"
#include "os/keyed_text.h"

namespace hotstack {
namespace {

struct OpenMounts {
  std::vector<CgroupMount> mounts;  // their folders are the descriptors', under /proc/self/fd
  std::vector<Fd> descriptors;
};

// The paths are the target's to choose, so what they lead to must be the very mount that is listed.
OpenMounts open_mounts(Fd root_folder, const std::vector<Mount>& listed) {
  const RootDir root(std::move(root_folder));
  OpenMounts found;
  for (const Mount& mount : listed) {
    auto folder = root.locate(mount.folder);
    if (!folder) continue;
    const std::string number = std::to_string(folder->get());
    const std::string info = read_file("/proc/self/fdinfo/" + number).value_or("");
    if (number_after(info, "mnt_id:") != static_cast<uint64_t>(mount.id)) continue;
    found.mounts.push_back(
        {mount.type == "cgroup" ? mount.options : "", mount.root, "/proc/self/fd/" + number});
    found.descriptors.push_back(std::move(*folder));
  }
  return found;
}

// A lookup in the target's root can hang, as on FUSE, so a thread of its own makes it.
std::shared_future<OpenMounts> begin_opening(const ProcDir& process) {
  auto root = process.open_file("root", O_PATH);
  auto mountinfo = process.read("mountinfo");
  if (const auto live = process.through_live_thread(); live && !root) {
    root = live->open_file("root", O_PATH);
    mountinfo = live->read("mountinfo");
  }
  if (!root || !mountinfo) return {};
  auto listed = bare_cgroup_mounts(*mountinfo);
  constexpr size_t kMostHierarchies = 20;
  listed.resize(std::min(listed.size(), kMostHierarchies));
  std::packaged_task task(open_mounts);
  std::shared_future<OpenMounts> result = task.get_future();
  try {
    std::thread(std::move(task), std::move(*root), std::move(listed)).detach();
  } catch (const std::system_error&) {
    return {};
  }
  result.wait_for(std::chrono::milliseconds(200));
  return result;
}

}  // namespace

std::vector<Mount> bare_cgroup_mounts(std::string_view mountinfo) {
  const std::vector<Mount> all = parse_mounts(mountinfo);
  std::vector<Mount> bare;
  for (auto mount = all.begin(); mount != all.end(); ++mount) {
    if (mount->type != "cgroup" && mount->type != "cgroup2") continue;
    const bool covered = std::any_of(mount + 1, all.end(), [&](const Mount& later) {
      return (later.folder + "/").starts_with(mount->folder + "/");
    });
    if (!covered) bare.push_back(*mount);
  }
  return bare;
}

std::vector<CgroupMount> cgroup_mounts_for(const ProcDir& process, const std::string& cgroups) {
  if (cgroups.find(":/..") == std::string::npos) return cgroup_mounts();
  constexpr size_t kMostCgroups = 32;
  // Never destroyed, as other threads may be here when the process exits.
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<std::string, std::shared_future<OpenMounts>>;
  const std::lock_guard lock(mutex);
  if (!known.contains(cgroups) && known.size() >= kMostCgroups) return cgroup_mounts();
  auto& opening = known[cgroups];
  if (!opening.valid()) opening = begin_opening(process);
  std::vector<CgroupMount> mounts = cgroup_mounts();
  if (opening.valid() && opening.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    mounts.insert(mounts.end(), opening.get().mounts.begin(), opening.get().mounts.end());
  }
  return mounts;
}

}  // namespace hotstack
