#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// `said`, with "…" for each stretch of five or more characters that it shares with a word of
// `command`. Programs quote their arguments in their errors, and those can hold a password.
std::string without_quotes_of(std::string_view command, std::string_view said);

}  // namespace hotstack
