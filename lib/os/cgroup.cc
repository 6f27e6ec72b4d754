#include "os/cgroup.h"

#include "os/fd.h"
#include "os/parse.h"

namespace hotstack {
namespace {

bool serves(std::string_view list, std::string_view controller) {
  if (controller.empty()) return list.empty();
  while (!list.empty()) {
    if (take_until(list, ',') == controller) return true;
  }
  return false;
}

// mountinfo writes blanks and backslashes as \ and three octal digits.
std::string unescape_octal(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text[0] == '\\' && text.size() >= 4
                          ? parse_integer<unsigned char>(text.substr(1, 3), 8)
                          : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 4 : 1);
  }
  return plain;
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

std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo) {
  std::vector<CgroupMount> mounts;
  while (!mountinfo.empty()) {
    // id parent device root folder options [tags...] - type source super-options
    std::string_view line = take_until(mountinfo, '\n');
    const size_t dash = line.find(" - ");
    if (dash == std::string_view::npos) continue;
    std::string_view tail = line.substr(dash + 3);
    const std::string_view type = take_word(tail);
    if (type != "cgroup" && type != "cgroup2") continue;
    take_word(tail);
    for (int skipped = 0; skipped < 3; ++skipped) take_word(line);
    mounts.push_back({.options = std::string(type == "cgroup" ? take_word(tail) : ""),
                      .root = unescape_octal(take_word(line)),
                      .folder = unescape_octal(take_word(line))});
  }
  return mounts;
}

const std::vector<CgroupMount>& cgroup_mounts() {
  static const auto mounts = parse_cgroup_mounts(read_file("/proc/self/mountinfo").value_or(""));
  return mounts;
}

std::optional<std::string> cgroup_folder(const std::vector<CgroupMembership>& memberships,
                                         std::string_view controller,
                                         const std::vector<CgroupMount>& mounts) {
  for (const CgroupMembership& membership : memberships) {
    // A cgroup outside our cgroup namespace begins with "/..", and no mount of ours shows it.
    if (!serves(membership.controllers, controller) || membership.path.starts_with("/..")) continue;
    for (const CgroupMount& mount : mounts) {
      const std::string root = mount.root == "/" ? "" : mount.root;
      if (serves(mount.options, controller) && (membership.path + "/").starts_with(root + "/")) {
        return mount.folder + membership.path.substr(root.size());
      }
    }
  }
  return std::nullopt;
}

}  // namespace hotstack
