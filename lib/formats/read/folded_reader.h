#pragma once

#include <optional>
#include <string_view>

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

// Reads lines of `root;caller;leaf count`. Nothing if `text`, which is all of `input`, has none.
std::optional<Profile> read_folded(const Input& input, std::string_view text);

}  // namespace hotstack
