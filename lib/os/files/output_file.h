#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>

#include "os/fd.h"

namespace hotstack {

// Where a result goes. A file is written as a draft and then put in its place, so a failed
// write leaves what was there. Pipes, devices and standard output are written in place.
class OutputFile {
 public:
  // Throws if `path` cannot be written, so that this is known before any work is done.
  explicit OutputFile(const std::string& path);
  static OutputFile standard_output();

  const std::string& name() const { return name_; }
  // Whether a write may wait for a reader, as with a pipe or a terminal.
  bool may_wait() const { return in_place_ && !existing_; }
  // Whether it changes a file that exists, and whether `path` is that file, by identity.
  bool overwrites_any() const { return existing_.has_value(); }
  bool overwrites(const std::string& path) const;
  // The same, other than through a descriptor that hotstack was given.
  bool replaces_file() const { return existing_ && !in_place_; }
  // Whether `path` is the file that it replaces. One of another name is not even looked at.
  bool replaces(const std::string& path) const;

  // Throws if any of what `produce` writes did not arrive.
  void write(const std::function<void(std::ostream&)>& produce) const;

 private:
  using Identity = std::pair<dev_t, ino_t>;

  [[noreturn]] void fail(Errno error) const;

  std::string name_;         // for messages
  std::string destination_;  // with links resolved; empty when written in place
  Fd in_place_;
  std::optional<Identity> existing_;  // only of a regular file
};

}  // namespace hotstack
