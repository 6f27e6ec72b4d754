// What mail, logs, terminals and web pages do to a line of another tool's output, undone.
#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// What may stand before a quoted line.
inline constexpr std::string_view kQuoting = "> \t|\"`";

// Takes off the numbers that `cat -n`, `nl`, `grep -n`, `less -N` or `bat` have put before lines.
void remove_line_numbers(std::string& text, size_t from);

// Without the marks that open and close a block of code in a ticket, such as {noformat}.
std::string_view without_fences(std::string_view line);

// Without colours, the no-break spaces of web pages, and syslog's spelling of a tab.
std::string plain_line(std::string_view line);

// Takes from a line the prefix that an earlier one had: the same text, or as many words.
std::string_view without_prefix(std::string_view line, std::string_view prefix);

}  // namespace hotstack
