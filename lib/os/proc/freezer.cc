#include "os/proc/freezer.h"

#include "os/proc/foreign_cgroups.h"
#include "os/proc/recent_answer.h"

namespace hotstack {

bool is_frozen(const ProcDir& process) {
  thread_local RecentAnswer<std::string, bool> recent(std::chrono::milliseconds(5));
  const std::string cgroups = read_cgroup_text(process);
  return recent.to(cgroups, [&] {
    const auto memberships = parse_cgroups(cgroups);
    const auto mounts = cgroup_mounts_for(process, cgroups);
    const auto says = [&](std::string_view controller, const char* file, std::string_view text) {
      const auto folder = cgroup_folder(memberships, controller, mounts);
      return folder && read_file(*folder + file).value_or("").find(text) != std::string::npos;
    };
    return says("freezer", "/freezer.state", "FROZEN") || says("", "/cgroup.events", "frozen 1");
  });
}

}  // namespace hotstack
