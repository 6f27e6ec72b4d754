#pragma once

#include <string>

namespace hotstack {

struct CoreOptions {
  std::string path;
  std::string executable;  // in place of the program that the core names
  std::string root;        // the folder that the core's paths start from, in place of /
};

}  // namespace hotstack
