#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hotstack {

// `text` as valid UTF-8 that does nothing to a terminal or to the line around it. Control
// characters, those that turn the direction of writing, and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

// The same for XML or HTML, in an element or in an attribute.
std::string markup_text(std::string_view text);

// The bytes of the first character of `text`, which is not empty; 0 if it is not valid UTF-8.
size_t character_size(std::string_view text);

// The columns that printable `text` takes in a terminal.
size_t display_width(std::string_view text);

// The longest start, or end, of printable `text` that fits in `columns`.
std::string_view first_columns(std::string_view text, size_t columns);
std::string_view last_columns(std::string_view text, size_t columns);

}  // namespace hotstack
