#include "support/require.h"

#include "os/parse.h"

namespace hotstack::test {

std::string find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  const std::string all = std::string(path != nullptr ? path : "") + ":/usr/sbin:/sbin";
  for (std::string_view folders = all; !folders.empty();) {
    std::string candidate = std::string(take_until(folders, ':')) + "/" + name;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return "";
}

}  // namespace hotstack::test
