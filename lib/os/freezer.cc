#include "os/freezer.h"

#include "os/cgroup.h"

namespace hotstack {

bool is_frozen(const ProcDir& process) {
  const auto memberships = parse_cgroups(process.read("cgroup").value_or(""));
  const auto says = [&](std::string_view controller, const char* file, std::string_view text) {
    const auto folder = cgroup_folder(memberships, controller);
    return folder && read_file(*folder + file).value_or("").find(text) != std::string::npos;
  };
  return says("freezer", "/freezer.state", "FROZEN") || says("", "/cgroup.events", "frozen 1");
}

}  // namespace hotstack
