#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/read/text_lines.h"

namespace hotstack {

// Folded stacks repeat their callers, and so take many times the room of their profile. They are
// read in parts of this size.
inline constexpr size_t kFoldedPartBytes = 4 << 20;

// Whether nearly all of `text` is in lines that can be nothing but folded stacks.
bool is_plainly_folded(std::string_view text);

// Reads lines of `root;caller;leaf count`: those of `text`, and then the `rest` of the input.
// Nothing if `text` has none.
std::optional<Profile> read_folded(const Input& input, std::string_view text, TextParts& rest);

}  // namespace hotstack
