#include "support/require.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack::test {

bool is_basic_program(std::string_view name) {
  constexpr std::string_view kPrograms[] = {"cc",     "dpkg-deb", "g++",     "gcc",
                                            "jq",     "musl-gcc", "python3", "script",
                                            "strace", "strip",    "tmux",    "xz"};
  return std::ranges::count(kPrograms, name) > 0;
}

std::string find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  const std::string all = std::string(path != nullptr ? path : "") + ":/usr/sbin:/sbin";
  for (std::string_view folders = all; !folders.empty();) {
    std::string candidate = std::string(take_until(folders, ':')) + "/" + name;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return "";
}

std::string runtime_program(const std::string& environment, const std::string& name) {
  const char* folder = std::getenv("HOTSTACK_RUNTIMES");
  const std::string path =
      std::string(folder != nullptr ? folder : HOTSTACK_SOURCE_DIR "/.runtimes") + "/" +
      environment + "/bin/" + name;
  return access(path.c_str(), X_OK) == 0 ? path : "";
}

}  // namespace hotstack::test
