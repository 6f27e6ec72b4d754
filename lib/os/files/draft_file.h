#pragma once

#include <filesystem>

#include "os/fd.h"

namespace hotstack {

// A new file that is to replace `destination`. It has no name while it is written, so nothing is
// left of it however the process ends.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path destination);

  const Result<Fd>& file() const { return file_; }
  // The code is 0 on success.
  Errno put_in_place() const;

 private:
  std::filesystem::path spare_name() const;
  Result<Fd> open_nameless() const;
  Errno copy_to(const std::filesystem::path& name) const;
  Errno seal(const Fd& file) const;

  std::filesystem::path destination_;
  Result<Fd> file_;
};

}  // namespace hotstack
