#include "watch/incident_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "os/fd.h"
#include "os/tasks/signals.h"

namespace hotstack {
namespace {

std::string nearest_existing(std::filesystem::path path) {
  while (!may_access(path, F_OK) && errno == ENOENT && path.has_relative_path()) {
    path = path.parent_path();
  }
  return path.empty() ? "." : path;
}

[[noreturn]] void fail_under(const std::string& parent, Errno error) {
  const bool full = error.code == ENOSPC || error.code == EDQUOT;
  throw Error(fmt::format("cannot write an incident under {}: {}; {}name another folder with --dir",
                          parent, error.text(), full ? "free some space, or " : ""));
}

// Some filesystems report a full disk only when the data is flushed.
Errno flush_to_disk(int fd) { return fsync(fd) == 0 || errno == EINVAL ? Errno{0} : Errno{}; }

Errno fill_folder(const Fd& folder, const std::vector<IncidentFile>& files) {
  for (const IncidentFile& file : files) {
    const auto fd = Fd::open_at(folder.get(), file.name.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
    Errno error = fd ? write_all(fd->get(), file.bytes) : fd.error();
    if (error.code == 0) error = flush_to_disk(fd->get());
    if (error.code != 0) return error;
  }
  return flush_to_disk(folder.get());
}

}  // namespace

void require_writable(const std::string& parent) {
  // Permissions do not tell: root has them in /proc too. A full disk may have room again later.
  const SignalsHeld held;
  std::string trial = nearest_existing(parent) + "/.draft-XXXXXX";
  if (mkdtemp(trial.data()) != nullptr) {
    rmdir(trial.c_str());
  } else if (errno != ENOSPC && errno != EDQUOT) {
    fail_under(parent, Errno{});
  }
}

std::optional<uint64_t> free_space(const std::string& folder) {
  struct statvfs info {};
  if (statvfs(nearest_existing(folder).c_str(), &info) != 0 || info.f_blocks == 0)
    return std::nullopt;
  return uint64_t{info.f_bavail} * info.f_frsize;
}

std::string write_folder(const std::string& parent, const std::string& name,
                         const std::vector<IncidentFile>& files) {
  const SignalsHeld held;
  std::error_code problem;
  std::filesystem::create_directories(parent, problem);
  std::string draft = parent + "/.draft-XXXXXX";
  if (mkdtemp(draft.data()) == nullptr)
    fail_under(parent, problem ? Errno{problem.value()} : Errno{});
  // In a folder that others can write to, the draft may have been swapped for a link.
  const auto folder = Fd::open(draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  Errno error = folder ? fill_folder(*folder, files) : folder.error();
  for (int number = 1; error.code == 0; ++number) {
    std::string path = number == 1 ? fmt::format("{}/{}", parent, name)
                                   : fmt::format("{}/{}-{}", parent, name, number);
    if (rename(draft.c_str(), path.c_str()) == 0) {
      if (const auto above = Fd::open(parent, O_RDONLY | O_DIRECTORY)) flush_to_disk(above->get());
      return path;
    }
    if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR) error = Errno{};
    if (number == 10000) error = Errno{EEXIST};
  }
  for (const IncidentFile& file : files) {
    if (folder) unlinkat(folder->get(), file.name.c_str(), 0);
  }
  rmdir(draft.c_str());
  fail_under(parent, error);
}

}  // namespace hotstack
