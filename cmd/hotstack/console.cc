#include "console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <map>
#include <vector>

#include "formats/printable.h"
#include "hosts/gather.h"
#include "os/environment.h"
#include "os/files/output_file.h"
#include "os/parse.h"

namespace hotstack {

bool is_dumb_terminal() { return environment_value("TERM") == "dumb"; }

Screen screen_of(int fd) {
  if (isatty(fd) == 0) return {};
  winsize size{};
  ioctl(fd, TIOCGWINSZ, &size);
  // A serial line, or a container's terminal just after its start, has no size.
  const size_t fallback = parse_integer<size_t>(environment_value("COLUMNS")).value_or(80);
  return {.columns = size.ws_col != 0 ? size.ws_col : fallback,
          .colour = environment_value("NO_COLOR").empty() && !is_dumb_terminal()};
}

void complain(std::string_view message) {
  std::string text = "hotstack: ";
  for (size_t end = 0; (end = message.find("\n  ")) != std::string_view::npos;) {
    text += printable(message.substr(0, end)) + '\n';
    message.remove_prefix(end + 1);
  }
  write_all(STDERR_FILENO, text + printable(message) + '\n');
}

void complain_of_many(const std::string& lead, std::span<const std::string> texts) {
  // Thousands of processes may each have the same trouble, told with another pid.
  constexpr size_t kMostAlike = 3;
  std::map<std::string, std::vector<const std::string*>> alike;
  for (const std::string& text : texts) {
    std::string shape = text;
    std::erase_if(shape, [](char c) { return c >= '0' && c <= '9'; });
    // Those about hosts have no other trace in the report.
    if (text.starts_with(kNoAnswer)) shape = text;
    std::vector<const std::string*>& seen = alike[shape];
    seen.push_back(&text);
    if (seen.size() <= kMostAlike) complain(lead + text);
  }
  for (const auto& [shape, seen] : alike) {
    if (seen.size() <= kMostAlike) continue;
    const std::string& last = *seen.back();
    complain(fmt::format("{}{} more of that kind, up to: {}", lead, seen.size() - kMostAlike,
                         last.substr(0, last.find('\n'))));
  }
}

void print(std::string_view text) {
  OutputFile::standard_output().write([&](std::ostream& out) { out << text; });
}

}  // namespace hotstack
