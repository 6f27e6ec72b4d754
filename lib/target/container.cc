#include "target/container.h"

#include <unistd.h>

#include <algorithm>

#include "os/parse.h"
#include "os/proc/cgroup.h"
#include "os/proc/mounts.h"
#include "profile/names.h"

namespace hotstack {
namespace {

// The container that one folder of a cgroup path stands for, or "".
std::string_view container_in_folder(std::string_view folder) {
  // conmon watches a container from outside, in a cgroup that carries the container's id.
  if (folder.find("conmon-") != std::string_view::npos) return {};
  if (remove_prefix(folder, "lxc.payload.")) return folder;
  if (folder.ends_with(".scope")) {
    folder.remove_suffix(6);
    if (remove_prefix(folder, "runc-") || remove_prefix(folder, "crun-")) return folder;
  }
  // ID, docker-ID, libpod-ID, crio-ID, cri-containerd-ID, or SLICE:cri-containerd:ID.
  const std::string_view last = folder.substr(folder.find_last_of("-:") + 1);
  return is_engine_id(last) ? last : std::string_view();
}

// Inside a pid namespace, the ancestor that was started from outside it and that outsider.
std::pair<std::string, std::string> cgroups_at_namespace_edge(const ProcDir& dir,
                                                              ProcStatus status) {
  std::string inside = read_cgroup_text(dir);
  // Pids can be reused while we climb, so the climb has a limit.
  for (int steps = 0; steps < 256; ++steps) {
    const auto parent = ProcDir::open(status.parent);
    if (!parent) break;
    auto above = parent->status();
    if (!above) break;
    std::string cgroups = read_cgroup_text(*parent);
    if (above->inner_id() == 0) return {std::move(inside), std::move(cgroups)};
    inside = std::move(cgroups);
    status = std::move(*above);
  }
  return {std::move(inside), read_file("/proc/self/cgroup").value_or("")};
}

}  // namespace

std::vector<std::string> containers_in_cgroups(std::string_view text) {
  std::vector<std::string> longest;
  for (const CgroupMembership& membership : parse_cgroups(text)) {
    std::vector<std::string> ids;
    for (std::string_view path = membership.path, above; !path.empty();) {
      const std::string_view folder = take_until(path, '/');
      // Proxmox has lxc/ID/ns, and LXC before version 4 lxc/NAME or lxc.payload/NAME.
      const bool of_lxc = above == "lxc" || above == "lxc.payload";
      const std::string_view id = of_lxc ? folder : container_in_folder(folder);
      above = folder;
      if (!id.empty() && std::ranges::find(ids, id) == ids.end()) ids.emplace_back(id);
    }
    if (ids.size() > longest.size()) longest = std::move(ids);
  }
  return longest;
}

std::string bare_container_name(std::string_view inside, std::string_view outside) {
  const auto others = parse_cgroups(outside);
  std::string name;
  for (const CgroupMembership& membership : parse_cgroups(inside)) {
    const auto other =
        std::ranges::find(others, membership.controllers, &CgroupMembership::controllers);
    std::string_view path = membership.path;
    if (other != others.end() && (other->path + "/").starts_with(membership.path + "/")) continue;
    // systemd as a container's first process moves itself one level down.
    if (path.ends_with("/init.scope")) path.remove_suffix(11);
    const std::string_view leaf = base_name(path);
    if (leaf.empty()) continue;
    const bool unit =
        leaf.ends_with(".scope") || leaf.ends_with(".service") || leaf.ends_with(".slice");
    // runc gives its cgroup the same name in every hierarchy.
    if (unit || leaf == ".." || (!name.empty() && name != leaf)) return "";
    name = leaf;
  }
  return name;
}

std::string container_in_mounts(std::string_view mountinfo, std::string_view file) {
  for (const Mount& mount : parse_mounts(mountinfo)) {
    if (mount.folder != file) continue;
    for (std::string_view source = mount.root, above; !source.empty();) {
      const std::string_view folder = take_until(source, '/');
      if (above.ends_with("containers") && is_engine_id(folder)) return std::string(folder);
      above = folder;
    }
  }
  return "";
}

namespace {

// `known` spares reading the status.
std::vector<std::string> find_containers(const ProcDir& dir, const ProcStatus* known) {
  std::vector<std::string> ids = containers_in_cgroups(read_cgroup_text(dir));
  if (!ids.empty() && ids.back() != own_container()) return ids;
  if (auto status = known != nullptr ? Result<ProcStatus>(*known) : dir.status();
      status && status->inner_id() != 0) {
    const auto [inside, outside] = cgroups_at_namespace_edge(dir, std::move(*status));
    std::string name = bare_container_name(inside, outside);
    // Rootless podman makes no cgroup where none is delegated to the user.
    if (name.empty())
      name = container_in_mounts(dir.read("mountinfo").value_or(""), "/run/.containerenv");
    if (!name.empty() && name != own_container()) ids.push_back(std::move(name));
  }
  return ids;
}

}  // namespace

std::vector<std::string> containers_of(const ProcDir& dir) { return find_containers(dir, nullptr); }

std::string container_of(const ProcDir& dir, const ProcStatus& status) {
  const std::vector<std::string> ids = find_containers(dir, &status);
  return ids.empty() ? "" : ids.back();
}

const std::string& own_container() {
  static const std::string id = [] {
    const auto ids = containers_in_cgroups(read_file("/proc/self/cgroup").value_or(""));
    return ids.empty() ? "" : ids.back();
  }();
  return id;
}

}  // namespace hotstack
