#pragma once

#include <string>
#include <string_view>

namespace hotstack::test {

// A folder that is removed with everything in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Creates the file and the folders above it, and returns its path.
  std::string write(const std::string& name, std::string_view contents) const;
  std::string read(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace hotstack::test
