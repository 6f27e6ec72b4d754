#pragma once

#include <fcntl.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "os/error.h"

namespace hotstack {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { reset(); }

  // Opens `path` relative to `directory`, close-on-exec.
  static Result<Fd> open_at(int directory, const char* path, int flags = O_RDONLY, int mode = 0);
  static Result<Fd> open(const std::string& path, int flags = O_RDONLY, int mode = 0) {
    return open_at(AT_FDCWD, path.c_str(), flags, mode);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void reset();
  Result<Fd> duplicate() const;

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;

  static Pipe create();
};

// Reads to the end of the file. More than `limit` bytes is EFBIG.
Result<std::string> read_all(int fd, size_t limit = size_t{256} << 20);
Result<std::string> read_file(const std::string& path);

// Fewer bytes where the file ends, and none if it cannot be read.
std::string read_at(const Fd& file, uint64_t offset, size_t size);
uint64_t size_of(const Fd& file);

// Writes everything, through signals and non-blocking descriptors. The code is 0 on success.
Errno write_all(int fd, std::string_view bytes);

// Whether the effective user and capabilities allow `mode`, as for access(2). If not, errno is set.
bool may_access(const std::string& path, int mode);

// Raises the limit on open files as far as allowed, and returns it.
size_t raise_open_file_limit();

}  // namespace hotstack
