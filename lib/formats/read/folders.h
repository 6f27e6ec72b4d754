// The folders that `watch` writes, as input.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// The saved profile in an incident's folder.
inline constexpr std::string_view kIncidentProfile = "profile.json.gz";

// `paths`, with each folder of incidents replaced by those incidents, in the order of their names.
// Input::open takes each of them.
std::vector<std::string> expand_folders(const std::vector<std::string>& paths);

}  // namespace hotstack
