// Standard output and standard error, and the terminal that may be behind them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/format.h"

namespace hotstack {

bool is_dumb_terminal();
// The width and colour of the terminal on `fd`; plain and unlimited if it is none.
Screen screen_of(int fd);

// Writes `hotstack: message` to standard error, as printable text. It is one line, but for the
// indented lines of a list.
void complain(std::string_view message);
// Complains of each, but sums up the many that differ only in their numbers.
void complain_of_many(const std::string& lead, std::span<const std::string> texts);
// Writes `text` to standard output as it is. Throws if it does not arrive.
void print(std::string_view text);

}  // namespace hotstack
