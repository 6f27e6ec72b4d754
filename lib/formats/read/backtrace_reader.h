#pragma once

#include <optional>
#include <string_view>

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

// Reads the stacks that gdb, eu-stack and pstack print; each is one sample. Nothing if `text`,
// which is all of `input`, has none.
std::optional<Profile> read_backtraces(const Input& input, std::string_view text);

}  // namespace hotstack
