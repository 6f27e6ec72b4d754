#include "formats/read/backtrace_records.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "formats/read/backtrace_frame.h"
#include "formats/read/line_pattern.h"
#include "formats/read/pasted_line.h"
#include "formats/read/text_lines.h"
#include "os/parse.h"

namespace hotstack {
namespace {

using Kind = TextRecord::Kind;

// Returns false if nothing but the prompt and its answer is on the line.
bool remove_pager_prompt(std::string& line) {
  const size_t start = line.find("--Type <");
  if (start == std::string::npos) return true;
  const size_t end = line.find_first_not_of('-', line.find("--", start + 2));
  if (end == std::string::npos || trim(std::string_view(line).substr(end)).size() <= 1)
    return false;
  const size_t first = start > 0 && line[start - 1] == '-' ? start - 1 : start;
  line.erase(first, end - first);
  return true;
}

struct Mark {
  Kind kind = Kind::none;
  size_t prefix = 0;  // what a mail or a log has put before it
  size_t body = 0;
  size_t number = 0;
  size_t end = std::string_view::npos;  // where another record begins on the same line
};

// If `text` begins with `before` and a number, removes them and returns the number.
std::optional<size_t> take_numbered(std::string_view& text, std::string_view before) {
  if (!text.starts_with(before)) return std::nullopt;
  const size_t end = std::min(text.find_first_not_of("0123456789", before.size()), text.size());
  const auto number = parse_integer<int32_t>(text.substr(before.size(), end - before.size()));
  if (!number) return std::nullopt;
  text.remove_prefix(end);
  return *number;
}

// Prose speaks of "frame #3" and "Thread 2", so after other words only the exact layout counts.
Mark mark_at(std::string_view line, size_t at, bool after_words) {
  std::string_view rest = line.substr(at);
  const auto mark = [&](Kind kind, size_t number) {
    return Mark{kind, at, line.size() - rest.size(), number};
  };
  if (const auto number = take_numbered(rest, "#")) {
    // Before a long name, wrapping leaves the number alone on its line.
    if (!rest.empty() && rest[0] != ' ' && rest[0] != '\t') return {};
    const std::string_view body = trim(rest);
    const bool exact =
        body.starts_with("0x") || body.starts_with("<signal handler") ||
        (body.find(" (") != std::string_view::npos && (*number > 9 || rest.starts_with("  ")));
    return !after_words || exact ? mark(Kind::frame, *number) : Mark{};
  }
  for (const std::string_view notice : {"[Switching to ", "[Current thread is "}) {
    if (!rest.starts_with(notice)) continue;
    // Old versions go on with the frame on the same line.
    if (const size_t frame = rest.find("]#"); frame != std::string_view::npos) {
      return {Kind::selected, at, at, 0, at + frame + 1};
    }
    return mark(Kind::selected, 0);
  }
  if (rest.starts_with("(gdb) ") &&
      LinePattern::of(R"(^\S++ ++(up|down|frame|f)\b)").find_in(rest)) {
    return mark(Kind::moved, 0);
  }
  if (rest.starts_with("Thread ") && after_words &&
      LinePattern::of(R"(^Thread \w++ \(LWP \d++\) *+[^:])").find_in(rest)) {
    return mark(Kind::listed, 0);
  }
  if (const auto number = take_numbered(rest, "Thread ")) {
    take_numbered(rest, ".");
    const bool known =
        rest.starts_with(" (Thread") || rest.starts_with(" (LWP") || rest.starts_with(" (process");
    return known && !line.substr(0, at).ends_with("[New ") ? mark(Kind::thread, *number) : Mark{};
  }
  for (const std::string_view heading : {"TID ", "Stack trace of thread "}) {
    if (const auto tid = take_numbered(rest, heading)) {
      return trim(rest) == ":" ? mark(Kind::thread, *tid) : Mark{};
    }
  }
  if (const auto pid = take_numbered(rest, "PID ")) {
    return trim(rest) == "- process" || trim(rest) == "- core" ? mark(Kind::process, *pid) : Mark{};
  }
  if (const auto pid = take_numbered(rest, "Attaching to process "))
    return mark(Kind::process, *pid);
  if (take_numbered(rest, "[Inferior ")) {
    const auto pid = take_numbered(rest, " (process ");
    return pid ? mark(Kind::detached, *pid) : Mark{};
  }
  if (rest.starts_with("Backtrace stopped") || rest.starts_with("(More stack frames follow") ||
      (!after_words && trim(rest) == "Quit")) {
    return mark(Kind::cut, 0);
  }
  if (rest.starts_with("eu-stack: ")) {
    const size_t tid = rest.find("tid ");
    rest.remove_prefix(std::min(tid, rest.size()));
    return mark(Kind::cut, take_numbered(rest, "tid ").value_or(0));
  }
  if (after_words) return {};
  // The first pstack has `1234: command`, then frames without numbers.
  if (std::string_view words = rest; rest.starts_with("0x")) {
    const std::string_view address = take_word(words);
    const bool fits = address.size() > 8 && address.ends_with(':') &&
                      (words.find(" + 0x") != std::string_view::npos || words.starts_with(" ??"));
    return fits ? mark(Kind::frame, TextRecord::kUnnumbered) : Mark{};
  }
  return {};
}

Mark find_mark(std::string_view line) {
  constexpr size_t kLongestPrefix = 160;
  const size_t first = line.find_first_not_of(kQuoting);
  for (size_t at = first; at < std::min(line.size(), kLongestPrefix); ++at) {
    const char before = at == first ? ' ' : line[at - 1];
    if (before != ' ' && before != '\t' && before != '}' && before != '>') continue;
    if (const Mark mark = mark_at(line, at, at != first); mark.kind != Kind::none) return mark;
  }
  return {};
}

bool is_filler(std::string_view line) {
  return line.empty() || line == "No locals." || line == "No symbol table info available.";
}

// One wrapped line alone does not show how it was wrapped, but here there is always a space.
bool ends_a_word(std::string_view text, std::string_view rest) {
  const bool before_place = LinePattern::of(R"(^(at \S+:\d|from /))").find_in(rest).has_value();
  return text.ends_with(") at") || text.ends_with(") from") || text.ends_with(" const at") ||
         text.ends_with(',') || before_place;
}

// `visit` also gets the length of the record's first line. A line of `width` bytes was broken by
// the edge of a terminal, perhaps within a word.
void scan_records(std::string_view text, size_t width,
                  const std::function<void(const TextRecord&, size_t)>& visit) {
  constexpr size_t kMostParts = 256;
  TextRecord record;
  std::string prefix;
  size_t first_length = 0;
  size_t last_length = 0;
  bool open = false;
  bool prompted = false;
  for (TextLines lines(text); !lines.ended(); lines.advance()) {
    if (!open && trim(lines.line()).empty()) continue;
    std::string line = plain_line(lines.line());
    if (!remove_pager_prompt(line)) continue;
    prompted = prompted || line.find("(gdb) ") != std::string::npos;
    Mark mark = find_mark(line);
    if (mark.end != std::string_view::npos) {
      if (record.kind != Kind::none) visit(record, first_length);
      record = {mark.kind, lines.number(), 0, {line.substr(mark.body, mark.end - mark.body)}};
      line.erase(mark.body, mark.end - mark.body);
      mark = find_mark(line);
    }
    if (mark.kind != Kind::none) {
      record.more_frames = open && mark.kind == Kind::frame && mark.number != 0;
      if (record.kind != Kind::none) visit(record, first_length);
      record = {mark.kind, lines.number(), mark.number, {line.substr(mark.body)}};
      record.prompted = std::exchange(prompted, false);
      // gdb's prompt stands only before the first line of an answer.
      prefix = line.substr(0, std::min(mark.prefix, line.find("(gdb) ")));
      first_length = last_length = line.size();
      open = true;
      continue;
    }
    const std::string_view rest = without_prefix(line, prefix);
    // Wrapping can leave the indent of a long line on a line of its own.
    if (open && rest == "    ") continue;
    open = open && !is_filler(trim(rest)) && record.parts.size() < kMostParts;
    if (!open) continue;
    if (last_length == width && !ends_a_word(record.parts.back(), rest)) {
      record.parts.back() += rest;
    } else {
      record.parts.emplace_back(rest);
    }
    last_length = line.size();
  }
  if (record.kind != Kind::none) visit(record, first_length);
}

// The width of the terminal that broke the lines, or 0. There, every frame that goes on in an
// unindented line is as long as the longest; wrapping at spaces leaves them ragged.
size_t terminal_width(std::string_view text) {
  size_t longest = 0;
  size_t shortest_unfinished = SIZE_MAX;
  std::set<std::string> continued;
  bool unfinished = false;
  scan_records(text, 0, [&](const TextRecord& record, size_t length) {
    if (record.kind != Kind::frame) return;
    if (length > longest) {
      longest = length;
      continued.clear();
      unfinished = false;
    }
    if (record.parts.size() == 1 || record.parts[1].starts_with("   ")) return;
    const std::string& first = record.parts[0];
    const bool whole =
        (is_plain_frame(first) ? parse_plain_frame : parse_gdb_frame)(first).has_value();
    if (!whole) shortest_unfinished = std::min(shortest_unfinished, length);
    if (length < longest) return;
    if (continued.size() < 2) continued.insert(first);
    unfinished = unfinished || !whole || record.more_frames;
  });
  // One short, for a space at the edge that was trimmed.
  const bool even = longest >= 40 && shortest_unfinished >= longest - 1;
  return even && (unfinished || continued.size() > 1) ? longest : 0;
}

}  // namespace

std::string TextRecord::joined() const {
  std::string text;
  for (const std::string& part : parts) text.append(trim(part)).append(" ");
  return text;
}

void for_each_record(std::string_view text, const std::function<void(const TextRecord&)>& visit) {
  scan_records(text, terminal_width(text),
               [&](const TextRecord& record, size_t) { visit(record); });
}

}  // namespace hotstack
