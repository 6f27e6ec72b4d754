#include "os/freezer.h"

#include "os/cgroup.h"
#include "os/clock.h"

namespace hotstack {

bool is_frozen(const ProcDir& process) {
  // The processes of a job share their cgroups, and are asked about one after another.
  struct Answer {
    std::string cgroups;
    Instant taken;
    bool frozen = false;
  };
  thread_local Answer last;
  std::string cgroups = process.read("cgroup").value_or("");
  const Instant now = Clock::now();
  if (cgroups == last.cgroups && now - last.taken < std::chrono::milliseconds(5))
    return last.frozen;

  const auto memberships = parse_cgroups(cgroups);
  const auto says = [&](std::string_view controller, const char* file, std::string_view text) {
    const auto folder = cgroup_folder(memberships, controller);
    return folder && read_file(*folder + file).value_or("").find(text) != std::string::npos;
  };
  last = {std::move(cgroups), now,
          says("freezer", "/freezer.state", "FROZEN") || says("", "/cgroup.events", "frozen 1")};
  return last.frozen;
}

}  // namespace hotstack
