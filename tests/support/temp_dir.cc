#include "support/temp_dir.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "os/fd.h"

namespace hotstack::test {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "hotstack-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw Error("mkdtemp: " + Errno{}.text());
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view contents) const {
  const std::filesystem::path file = *this / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string TempDir::read(const std::string& name) const {
  return read_file(*this / name).value_or("");
}

}  // namespace hotstack::test
