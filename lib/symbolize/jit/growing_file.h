#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>

#include "os/fd.h"

namespace hotstack {

// A file that its writer may be in the middle of is read, not mapped: it may shrink too.

inline uint64_t size_of(const Fd& file) {
  struct stat info {};
  return fstat(file.get(), &info) == 0 ? info.st_size : 0;
}

inline std::string read_at(const Fd& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(count > 0 ? count : 0);
  return bytes;
}

}  // namespace hotstack
