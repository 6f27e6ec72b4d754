#include "facts/relatives.h"

#include <string>

#include "facts/title.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "profile/title_signs.h"

namespace hotstack {

std::vector<pid_t> relatives_of(pid_t pid) {
  constexpr size_t kMostRelatives = 64;
  const auto program_of = [](pid_t one) {
    const auto dir = ProcDir::open(one);
    return dir ? dir->read_link("exe").value_or("") : "";
  };
  const std::string program = program_of(pid);
  if (program.empty()) return {};
  std::vector<pid_t> family = {pid};
  for (size_t climbed = 0; climbed < kMostRelatives; ++climbed) {
    const auto dir = ProcDir::open(family[0]);
    const pid_t parent = dir ? dir->status().value_or({}).parent : 0;
    if (program_of(parent) != program) break;
    family[0] = parent;
  }
  for (size_t i = 0; i < family.size(); ++i) {
    const auto dir = ProcDir::open(family[i]);
    std::vector<pid_t> tids = dir ? dir->list_ids("task").value_or({}) : std::vector<pid_t>();
    tids.resize(std::min(tids.size(), kMostRelatives));
    for (const pid_t tid : tids) {
      for (const pid_t child : parse_ids(dir->read(task_path(tid, "children")).value_or(""))) {
        if (family.size() < kMostRelatives && program_of(child) == program) family.push_back(child);
      }
    }
  }
  std::erase(family, pid);
  return family;
}

std::vector<pid_t> lock_keepers_beside(pid_t pid, std::string_view title) {
  constexpr size_t kMostKeepers = 4;
  std::vector<pid_t> keepers;
  for (const pid_t relative : relatives_of(pid)) {
    const auto dir = ProcDir::open(relative);
    if (dir && may_keep_lock_from(rewritten_title(dir->read("cmdline").value_or("")), title))
      keepers.push_back(relative);
    if (keepers.size() == kMostKeepers) break;
  }
  return keepers;
}

}  // namespace hotstack
