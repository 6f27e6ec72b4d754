#include "os/files/root_dir.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <vector>

#include "os/parse.h"

namespace hotstack {

Result<RootDir> RootDir::open(const std::string& path) {
  auto directory = Fd::open(path, O_PATH | O_DIRECTORY);
  if (!directory) return directory.error();
  return RootDir(std::move(*directory));
}

Result<Fd> RootDir::open_regular(const std::string& path) const {
  return reopen_regular(locate(path));
}

Result<Fd> RootDir::locate(const std::string& path) const {
  const open_how how{.flags = O_PATH | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const long fd = syscall(SYS_openat2, directory_.get(), path.c_str(), &how, sizeof how);
  if (fd >= 0) return Fd(static_cast<int>(fd));
  // Before Linux 5.6, under a seccomp filter that predates the call, or during a rename.
  if (errno == ENOSYS || errno == EPERM || errno == EAGAIN) return walk(path);
  return Errno{};
}

Result<Fd> RootDir::walk(const std::string& path) const {
  constexpr int kMostLinks = 40;
  std::vector<Fd> trail;
  std::string rest = path;
  for (int links = 0; !rest.empty();) {
    std::string_view after = rest;
    const std::string name(take_until(after, '/'));
    rest = std::string(after);
    if (name == ".." && !trail.empty()) trail.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    const Fd& here = trail.empty() ? directory_ : trail.back();
    auto next = Fd::open_at(here.get(), name.c_str(), O_PATH | O_NOFOLLOW);
    if (!next) return next;
    std::array<char, PATH_MAX> link;
    const ssize_t size = readlinkat(next->get(), "", link.data(), link.size());
    if (size <= 0) {
      trail.push_back(std::move(*next));
      continue;
    }
    if (++links > kMostLinks) return Errno{ELOOP};
    if (link[0] == '/') trail.clear();
    rest.insert(0, std::string(link.data(), size) + "/");
  }
  if (trail.empty()) return directory_.duplicate();
  return std::move(trail.back());
}

Result<Fd> reopen_regular(const Result<Fd>& location) {
  if (!location) return location.error();
  struct stat info {};
  if (fstat(location->get(), &info) != 0) return Errno{};
  if (!S_ISREG(info.st_mode)) return Errno{EINVAL};
  // Without O_NONBLOCK, a lease on the file would make the open wait.
  return Fd::open("/proc/self/fd/" + std::to_string(location->get()), O_RDONLY | O_NONBLOCK);
}

}  // namespace hotstack
