#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// A line of /proc/PID/mountinfo.
struct Mount {
  int id = -1;
  std::string root;  // the part of the filesystem that is at `folder`
  std::string folder;
  std::string type;
  std::string options;  // of the filesystem
};
std::vector<Mount> parse_mounts(std::string_view mountinfo);

}  // namespace hotstack
