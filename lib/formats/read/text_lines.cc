#include "formats/read/text_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/read/input_limits.h"
#include "formats/read/pasted_line.h"
#include "os/parse.h"

namespace hotstack {
namespace {

std::string binary_hint(std::string_view head) {
  if (head.starts_with("\177ELF"))
    return "it is a program or a core file; hotstack dump --core reads the latter";
  if (head.starts_with(std::string_view("\x32\0", 2)))
    return "it is pprof's format, which cannot be read back; save the profile too, with -o "
           "FILE.json";
  if (head.starts_with("PERFILE")) return "it is perf's data; give the output of perf script";
  if (head.starts_with("PK\3\4") || head.starts_with("\x28\xb5\x2f\xfd") ||
      head.starts_with("\3757zXZ") || head.starts_with("BZh")) {
    return "it is compressed, and not with gzip; unpack it";
  }
  return fmt::format("give {}; UTF-16 needs its byte order mark", kReadableKinds);
}

// \r, \r\n and, from text that went through a terminal twice, \r\r\n all become \n.
void unify_line_ends(std::string& piece, bool& after_return) {
  if (!after_return && piece.find('\r') == std::string::npos) return;
  size_t size = 0;
  for (const char c : piece) {
    const bool repeats_end = after_return && (c == '\n' || c == '\r');
    after_return = c == '\r';
    if (!repeats_end) piece[size++] = after_return ? '\n' : c;
  }
  piece.resize(size);
}

}  // namespace

void TextParts::check(std::string_view piece) {
  if (head_.empty()) head_ = piece.substr(0, 8);
  const std::string_view plain = piece.substr(0, piece.find('\0'));
  line_ += std::ranges::count(plain, '\n');
  if (plain.size() < piece.size())
    input_.fail(fmt::format("line {} holds binary data: {}", line_, binary_hint(head_)));
  const size_t last_end = piece.rfind('\n');
  line_bytes_ = last_end == piece.npos ? line_bytes_ + piece.size() : piece.size() - last_end;
  if (line_bytes_ > kMostTokenBytes) {
    input_.fail(
        fmt::format("line {} is longer than {} MiB, the limit", line_, kMostTokenBytes >> 20));
  }
  if (line_ > kMostTextLines)
    input_.fail(fmt::format("it has more than {} lines, the limit; split it", kMostTextLines));
}

void TextParts::add_to(std::string& text, size_t size) {
  if (ended_) return;
  // Pieces are joined only at the end: a string that doubles would take twice the limit to reach
  // it.
  std::vector<std::string> pieces = {std::exchange(partial_, {})};
  size_t total = pieces[0].size();
  for (bool enough = false; !enough && !ended_;) {
    std::string piece = input_.next();
    ended_ = piece.empty();
    unify_line_ends(piece, after_return_);
    check(piece);
    const size_t last_end = piece.rfind('\n');
    enough = total >= size && last_end != piece.npos;
    if (enough) {
      partial_ = piece.substr(last_end + 1);
      piece.resize(last_end + 1);
    }
    total += piece.size();
    piece.shrink_to_fit();
    pieces.push_back(std::move(piece));
  }
  text.reserve(text.size() + total);
  const size_t from = text.size();
  for (std::string& piece : pieces) text += std::exchange(piece, {});
  remove_line_numbers(text, from);
}

void TextLines::advance() {
  ended_ = rest_.empty();
  line_ = take_until(rest_, '\n');
  // Files that were joined with cat keep their byte order marks.
  if (line_.starts_with("\xef\xbb\xbf")) line_.remove_prefix(3);
  line_ = without_fences(line_);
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

void check_table_size(const Input& input, const Profile& profile, size_t line, size_t pending) {
  constexpr size_t kIndexEntry = 48;
  const size_t bytes = pending + profile.frames.size() * (sizeof(Frame) + kIndexEntry) +
                       (profile.stacks.nodes().size() + profile.stacks.size()) * kIndexEntry +
                       profile.threads.size() * (sizeof(Thread) + sizeof(Process));
  if (bytes <= kMostTableBytes) return;
  input.fail(fmt::format("line {}: the profile takes more than {} GiB of memory, the limit", line,
                         kMostTableBytes >> 30));
}

}  // namespace hotstack
