#pragma once

#include <string>

#include "os/fd.h"

namespace hotstack {

// A folder taken as "/": the root of a target, or ours. Paths resolve inside it, through ".." and
// absolute symbolic links too, so a container cannot point us at a file of the host.
class RootDir {
 public:
  explicit RootDir(Fd directory) : directory_(std::move(directory)) {}
  static Result<RootDir> open(const std::string& path);

  // Opens a regular file for reading. Anything else is EINVAL, and is never opened.
  Result<Fd> open_regular(const std::string& path) const;
  // An O_PATH descriptor for whatever is there.
  Result<Fd> locate(const std::string& path) const;

 private:
  Result<Fd> walk(const std::string& path) const;

  Fd directory_;
};

// Opens for reading what an O_PATH descriptor stands for, if it is a regular file. Opening a pipe
// could block, and opening a device could act on it.
Result<Fd> reopen_regular(const Result<Fd>& location);

}  // namespace hotstack
