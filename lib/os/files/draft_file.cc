#include "os/files/draft_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <random>

#include "os/tasks/signals.h"

namespace hotstack {

DraftFile::DraftFile(std::filesystem::path destination)
    : destination_(std::move(destination)), file_(open_nameless()) {}

std::filesystem::path DraftFile::spare_name() const {
  return destination_.parent_path() / fmt::format(".hotstack-{:08x}", std::random_device()());
}

Result<Fd> DraftFile::open_nameless() const {
  if (auto file = Fd::open(destination_.parent_path(), O_RDWR | O_TMPFILE, 0666)) return file;
  // NFS and others lack that. A file whose name was removed cannot get one again, and is copied.
  const SignalsHeld held;
  const std::filesystem::path name = spare_name();
  auto file = Fd::open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
  if (file) unlink(name.c_str());
  return file;
}

Errno DraftFile::seal(const Fd& file) const {
  // The new file is no more widely readable than the one that it replaces.
  if (struct stat old{}; stat(destination_.c_str(), &old) == 0) {
    std::ignore = fchown(file.get(), old.st_uid, old.st_gid);
    fchmod(file.get(), old.st_mode & 0777);
  }
  // Some filesystems report a full disk only when the data is flushed.
  return fdatasync(file.get()) == 0 || errno == EINVAL ? Errno{0} : Errno{};
}

Errno DraftFile::copy_to(const std::filesystem::path& name) const {
  const auto copy = Fd::open(name, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!copy) return copy.error();
  Errno error = seal(*copy);
  std::array<char, 65536> buffer;
  for (off_t at = 0; error.code == 0;) {
    const ssize_t size = pread(file_->get(), buffer.data(), buffer.size(), at);
    if (size <= 0) return size == 0 ? seal(*copy) : Errno{};
    error = write_all(copy->get(), {buffer.data(), static_cast<size_t>(size)});
    at += size;
  }
  return error;
}

Errno DraftFile::put_in_place() const {
  Errno error = seal(*file_);
  if (error.code != 0) return error;
  // A link cannot replace a file, so the draft has another name for a moment.
  const SignalsHeld held;
  const std::filesystem::path name = spare_name();
  const std::string own = fmt::format("/proc/self/fd/{}", file_->get());
  if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    error = copy_to(name);
  }
  if (error.code == 0 && rename(name.c_str(), destination_.c_str()) != 0) error = Errno{};
  if (error.code != 0) unlink(name.c_str());
  return error;
}

}  // namespace hotstack
