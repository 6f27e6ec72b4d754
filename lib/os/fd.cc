#include "os/fd.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "os/limits/own_limits.h"

namespace hotstack {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    reset();
    fd_ = other.release();
  }
  return *this;
}

Result<Fd> Fd::open_at(int directory, const char* path, int flags, int mode) {
  int fd = TEMP_FAILURE_RETRY(openat(directory, path, flags | O_CLOEXEC, mode));
  if (fd >= 0) return Fd(fd);
  note_shortage(Errno{});
  return Errno{};
}

void Fd::reset() {
  if (fd_ >= 0) close(release());
}

Result<Fd> Fd::duplicate() const {
  int fd = fcntl(fd_, F_DUPFD_CLOEXEC, 0);
  if (fd < 0) return Errno{};
  return Fd(fd);
}

Pipe Pipe::create() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot create a pipe: " + Errno{}.text());
  return {Fd(ends[0]), Fd(ends[1])};
}

Result<std::string> read_all(int fd, size_t limit) {
  std::string text;
  std::array<char, 16384> buffer;
  for (;;) {
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return Errno{};
    if (count == 0) return text;
    if (text.size() + count > limit) return Errno{EFBIG};
    text.append(buffer.data(), count);
  }
}

Result<std::string> read_file(const std::string& path) {
  auto fd = Fd::open(path);
  if (!fd) return fd.error();
  return read_all(fd->get());
}

std::string read_at(const Fd& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  // Even a read of nothing has effects on some files of /proc.
  const ssize_t count =
      size == 0 ? 0 : pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(count > 0 ? count : 0);
  return bytes;
}

uint64_t size_of(const Fd& file) {
  struct stat info {};
  return fstat(file.get(), &info) == 0 ? info.st_size : 0;
}

Errno write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return Errno{};
    }
  }
  return Errno{0};
}

bool may_access(const std::string& path, int mode) {
  if (faccessat(AT_FDCWD, path.c_str(), mode, AT_EACCESS) == 0) return true;
  // That is the call faccessat2, which the seccomp filters of older containers answer with EPERM.
  return errno == EPERM && access(path.c_str(), mode) == 0;
}

size_t raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace hotstack
