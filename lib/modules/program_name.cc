#include "modules/program_name.h"

#include <sys/stat.h>

#include <utility>

#include "os/files/root_dir.h"
#include "os/parse.h"

namespace hotstack {
namespace {

bool lead_to_one_file(const ProcessAccess& process, pid_t tid, const std::string& a,
                      const std::string& b) {
  auto folder = process.open_root(tid);
  if (!folder) return false;
  const RootDir root(std::move(*folder));
  const auto identify = [&](const std::string& path, struct stat& info) {
    const auto location = root.locate(path);
    return location && fstat(location->get(), &info) == 0;
  };
  struct stat first {};
  struct stat second {};
  return identify(a, first) && identify(b, second) && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

void ProgramName::update(const std::shared_ptr<ProcessAccess>& process, pid_t tid,
                         const std::string& file) {
  const std::string name(trim(process->dir().read("comm").value_or("")));
  const bool same_file = std::exchange(file_, file) == file;
  if (!same_file) path_ = file;
  if (std::exchange(process_name_, name) == name && same_file) return;
  // python3.11 says more than python3.
  if (name.empty() || base_name(file).starts_with(name)) {
    path_ = file;
    return;
  }
  if (!hazard_) hazard_ = std::make_shared<Hazard>(std::chrono::milliseconds(200));
  if (hazard_->stuck() || name.find('/') != std::string::npos) return;
  const std::string link = file.substr(0, file.rfind('/') + 1) + name;
  const auto check = [=](Hazard&) { return lead_to_one_file(*process, tid, link, file); };
  if (guarded(hazard_, *hazard_, check)) path_ = link;
}

}  // namespace hotstack
