#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace hotstack {

// Where to look for separate debug information, besides the target's root and ours.
struct DebugSearch {
  std::vector<std::string> directories;
  // The last resort: given a build-id, the path of a file that claims to have it. May be unset.
  std::function<std::optional<std::string>(const std::string& build_id)> download;
  // A module without a build-id is matched by a checksum of the whole debug file. Larger files than
  // this are passed over.
  uint64_t largest_checksummed = UINT64_MAX;
};

}  // namespace hotstack
