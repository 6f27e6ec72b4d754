#pragma once

#include <functional>
#include <ostream>
#include <string>

#include "os/fd.h"

namespace hotstack {

// Where a result goes. A file is written beside its destination and then renamed, so a failed
// write leaves what was there. Pipes, devices and standard output are written in place.
class OutputFile {
 public:
  // Throws if `path` cannot be written, so that this is known before any work is done.
  explicit OutputFile(const std::string& path);
  static OutputFile standard_output();

  // Throws if any of what `produce` writes did not arrive.
  void write(const std::function<void(std::ostream&)>& produce) const;

 private:
  [[noreturn]] void fail(Errno error) const;

  std::string name_;         // for messages
  std::string destination_;  // with links resolved; empty when written in place
  Fd in_place_;
};

}  // namespace hotstack
