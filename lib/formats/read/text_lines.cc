#include "formats/read/text_lines.h"

#include <fmt/core.h>

#include "formats/read/input_limits.h"
#include "os/parse.h"

namespace hotstack {
namespace {

std::string_view binary_hint(std::string_view head) {
  if (head.starts_with("\177ELF")) return "it is a program or a core file";
  if (head.starts_with("PERFILE")) return "it is perf's data; fold the output of perf script";
  if (head.starts_with("PK\3\4") || head.starts_with("\x28\xb5\x2f\xfd") ||
      head.starts_with("\3757zXZ") || head.starts_with("BZh")) {
    return "it is compressed, and not with gzip; unpack it";
  }
  return "give a saved profile (.json), folded stacks, or gdb, eu-stack or pstack text";
}

}  // namespace

std::string read_text(Input& input) {
  std::string text;
  size_t line = 1;
  size_t line_start = 0;
  size_t returns = 0;  // just before this byte
  for (std::string piece = input.next(); !piece.empty(); piece = input.next()) {
    for (const char c : piece) {
      if (c == '\0') {
        input.fail(fmt::format("line {} holds binary data: {}", line, binary_hint(text)));
      }
      // Text that went through a terminal twice ends its lines in \r\r\n.
      const bool repeats_end = returns > 0 && (c == '\n' || c == '\r');
      returns = c == '\r' ? returns + 1 : 0;
      if (repeats_end) continue;
      text += c == '\r' ? '\n' : c;
      if (text.back() != '\n') continue;
      ++line;
      line_start = text.size();
    }
    if (text.size() - line_start > kMostTokenBytes) {
      input.fail(
          fmt::format("line {} is longer than {} MiB, the limit", line, kMostTokenBytes >> 20));
    }
  }
  return text;
}

void TextLines::advance() {
  ended_ = rest_.empty();
  line_ = take_until(rest_, '\n');
  // Files that were joined with cat keep their byte order marks.
  if (line_.starts_with("\xef\xbb\xbf")) line_.remove_prefix(3);
  ++number_;
}

void LineWarnings::add(size_t line, std::string_view problem) {
  constexpr size_t kMostShown = 5;
  if (++count_ <= kMostShown) {
    profile_.warnings.push_back(fmt::format("{}, line {}: {}", input_.name(), line, problem));
    return;
  }
  if (count_ == kMostShown + 1) profile_.warnings.emplace_back();
  profile_.warnings.back() = fmt::format("{}: {} more such", input_.name(), count_ - kMostShown);
}

void check_table_size(const Input& input, const Profile& profile, size_t line) {
  constexpr size_t kIndexEntry = 48;
  const size_t bytes = profile.frames.size() * (sizeof(Frame) + kIndexEntry) +
                       (profile.stacks.nodes().size() + profile.stacks.size()) * kIndexEntry +
                       profile.threads.size() * (sizeof(Thread) + sizeof(Process));
  if (bytes <= kMostTableBytes) return;
  input.fail(fmt::format("line {}: the profile takes more than {} GiB of memory, the limit", line,
                         kMostTableBytes >> 30));
}

}  // namespace hotstack
