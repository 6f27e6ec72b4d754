#include "target/by_cgroup.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "os/parse.h"
#include "os/proc/cgroup.h"
#include "target/access.h"
#include "target/describe.h"

namespace hotstack {
namespace {

// With a slash at each end, so that comparing text compares whole folders.
std::string between_slashes(std::string_view path) {
  std::string whole = "/";
  while (!path.empty()) {
    const std::string_view folder = take_until(path, '/');
    if (!folder.empty()) whole.append(folder) += '/';
  }
  return whole;
}

// `path` with its links resolved, if it lies in a cgroup filesystem.
std::optional<std::string> as_cgroup_folder(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  if (!real) return std::nullopt;
  std::string folder = between_slashes(real.get());
  for (const CgroupMount& mount : cgroup_mounts()) {
    if (folder.starts_with(between_slashes(mount.folder))) return folder;
  }
  return std::nullopt;
}

// The cgroup that `path` names and that holds `membership`, if there is one.
std::optional<std::string> enclosing_cgroup(const CgroupMembership& membership,
                                            const std::string& path,
                                            const std::optional<std::string>& folder) {
  if (folder) {
    std::string_view controllers = membership.controllers;
    const auto own = cgroup_folder({membership}, take_until(controllers, ','));
    return own && between_slashes(*own).starts_with(*folder) ? folder : std::nullopt;
  }
  const std::string wanted = between_slashes(path);
  const std::string own = between_slashes(membership.path);
  const size_t place = own.find(wanted);
  if (place == std::string::npos || (place > 0 && path.starts_with('/'))) return std::nullopt;
  return own.substr(0, place + wanted.size());
}

// From 26.05 on, Slurm names a job's cgroup by its SLUID, and no longer job_ID.
std::string slurm_note(const Residents& among, const std::string& path) {
  if (path.find("job_") == std::string::npos) return "";
  std::set<std::string> jobs;
  for (const Resident& resident : among)
    jobs.insert(sluid_in_cgroups(read_cgroup_text(resident.pid)));
  jobs.erase("");
  if (jobs.empty()) return "";
  return "; this Slurm names cgroups by a job's SLUID, so give one of " +
         list_some({jobs.begin(), jobs.end()});
}

}  // namespace

std::string sluid_in_cgroups(std::string_view text) {
  constexpr std::string_view kScope = "slurmstepd.scope/";
  const size_t scope = text.find(kScope);
  if (scope == std::string_view::npos) return "";
  text.remove_prefix(scope + kScope.size());
  std::string_view path = take_until(text, '\n');
  const std::string_view job = take_until(path, '/');
  return job.starts_with('s') && path.starts_with("step_") ? plain_text(job) : "";
}

Residents find_in_cgroup(const Residents& among, const std::string& path) {
  const auto folder = as_cgroup_folder(path);
  std::map<std::string, Residents> found;
  for (const Resident& resident : among) {
    for (const CgroupMembership& membership : parse_cgroups(read_cgroup_text(resident.pid))) {
      const auto cgroup = enclosing_cgroup(membership, path, folder);
      if (!cgroup) continue;
      Residents& members = found[*cgroup];
      if (members.empty() || members.back().pid != resident.pid) members.push_back(resident);
    }
  }
  if (found.empty()) {
    throw Error(
        fmt::format("no process is in the cgroup '{}'; /proc/PID/cgroup shows where one is{}{}",
                    path, slurm_note(among, path), hidepid_note()));
  }
  if (const auto whole = found.find(between_slashes(path)); whole != found.end())
    return whole->second;
  // Under version 1 a cgroup can lie at another depth in each hierarchy, with the same members.
  const Residents& first = found.begin()->second;
  std::vector<std::string> candidates;
  bool same = true;
  for (const auto& [cgroup, members] : found) {
    candidates.push_back(plain_text(cgroup.substr(0, cgroup.size() - 1)));
    same = same && std::ranges::equal(members, first, {}, &Resident::pid, &Resident::pid);
  }
  if (!same)
    throw Error(
        fmt::format("the cgroup '{}' is ambiguous; give one of {}", path, list_some(candidates)));
  return first;
}

}  // namespace hotstack
