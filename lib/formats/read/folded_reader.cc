#include "formats/read/folded_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/read/input_limits.h"
#include "formats/read/line_pattern.h"
#include "formats/read/text_lines.h"
#include "os/parse.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

struct FoldedLine {
  std::string_view stack;
  double count = 0;  // exact up to kMostSamples
};

std::optional<FoldedLine> split_folded(std::string_view line) {
  const size_t blank = line.find_last_of(" \t");
  if (blank == std::string_view::npos) return std::nullopt;
  const std::string_view number = line.substr(blank + 1);
  FoldedLine folded{trim(line.substr(0, blank))};
  if (number.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), folded.count);
  if (error != std::errc{} || end != number.end()) return std::nullopt;
  return folded;
}

// In prose, a space follows a semicolon.
bool has_frames(std::string_view line) {
  const size_t at = line.find(';');
  return at != std::string_view::npos && at + 1 < line.size() && line[at + 1] != ' ';
}

// `$ `, `root@web3:~# `, `[root@web3 ~]# `, `bash-5.1$ ` or busybox's `/app # `.
bool begins_with_prompt(std::string_view line) {
  const char* prompt = R"(^(\(\w++\) )?([$%]|\[?[\w.-]++@[^;$#%]{1,200}+[$#%])"
                       R"(|[a-z]{0,2}sh-[\d.]++[$#]|[/~][^\s;]*+ [$#]) )";
  return LinePattern::of(prompt).find_in(line).has_value();
}

// As `operator new`, `int f(int)`, `thunk to A::f` and `[no stack]` are.
bool is_written_as_code(std::string_view frame) {
  return LinePattern::of(R"(::|[\w>][(<]|^operator |^[\[<].*[\]>]$)").find_in(frame).has_value();
}

// Prose and commands go on with a word in lower case, a colon, an option or a time. Names such as
// `GC Thread#0` and `work (my file.py:3)` do not.
bool is_sentence(std::string_view frame) {
  const char* words = R"(^[^(]*?(:( |$)| [a-z]++[,.]?( |$)| --?\w| \d\d?:\d\d))";
  return LinePattern::of(words).find_in(frame).has_value();
}

std::string_view root_of(std::string_view stack) { return take_until(stack, ';'); }

bool is_ignored(std::string_view line) {
  return line.empty() || (line[0] == '#' && !(has_frames(line) && split_folded(line)));
}

constexpr size_t kMostRoots = 1000;
using Roots = std::set<std::string, std::less<>>;

// Which lines are stacks. A sentence may end in a number too, so a line that has spaces and only
// one frame, if nothing else shows it to be one, counts only between surer ones, or where there is
// no prose at that end of the file.
struct FoldedSpan {
  size_t first = 0;
  size_t last = 0;
  bool two_counts = true;
  bool any_frames = false;
  std::set<std::string_view> spaced_roots;  // of lines with several frames

  // `stack` is what stands before the count in the line with this `number`.
  bool has_stack(size_t number, std::string_view stack) const {
    if (begins_with_prompt(stack)) return false;
    if (has_frames(stack) || spaced_roots.contains(stack) || is_written_as_code(stack)) return true;
    return number >= first && number <= last && !(any_frames && is_sentence(stack));
  }
};

FoldedSpan find_folded_span(const TextLines& first_line) {
  FoldedSpan span;
  bool prose_before = false;
  bool prose_after = false;
  size_t stacks = 0;
  size_t sure = 0;
  size_t prose = 0;
  for (TextLines lines = first_line; !lines.ended(); lines.advance()) {
    const std::string_view line = trim(lines.line());
    if (is_ignored(line) || begins_with_prompt(line)) continue;
    const std::optional<FoldedLine> folded = split_folded(line);
    if (!folded) {
      (span.first == 0 ? prose_before : prose_after) = true;
      ++prose;
      continue;
    }
    ++stacks;
    span.two_counts = span.two_counts && split_folded(folded->stack);
    span.any_frames = span.any_frames || has_frames(line);
    if (!has_frames(line) && folded->stack.find(' ') != std::string_view::npos) continue;
    const std::string_view root = root_of(folded->stack);
    if (root.find(' ') != std::string_view::npos && span.spaced_roots.size() < kMostRoots) {
      span.spaced_roots.insert(root);
    }
    ++sure;
    if (span.first == 0) span.first = lines.number();
    span.last = lines.number();
    prose_after = false;
  }
  // Where no line has two frames, stacks must outnumber the other lines.
  if (stacks == 0 || (!span.any_frames && prose > 0 && prose >= sure)) return {};
  if (!prose_before) span.first = 1;
  if (!prose_after) span.last = SIZE_MAX;
  span.two_counts = span.two_counts && stacks > 1;
  return span;
}

// `lines` is at frames without a count. If they were wrapped, the next line would pass for a stack
// with a false root, so it must begin as some other stack does.
void refuse_if_wrapped(const Input& input, TextLines lines, const Roots& roots) {
  const size_t number = lines.number();
  const std::string_view stump = trim(lines.line());
  lines.advance();
  const std::string_view next = trim(lines.line());
  const std::optional<FoldedLine> folded = split_folded(next);
  const std::string_view root = root_of(folded ? folded->stack : next);
  constexpr size_t kNarrowestWindow = 40;
  if (stump.size() < kNarrowestWindow || next.empty() || root == root_of(stump) ||
      roots.contains(root)) {
    return;
  }
  input.fail(
      fmt::format("line {} seems wrapped: a folded stack is one line that ends in its count; "
                  "join the lines, or save the text without wrapping",
                  number));
}

class FoldedBuilder {
 public:
  FoldedBuilder(const Input& input, Profile& profile) : input_(input), profile_(profile) {}

  void add_lines(TextLines lines, const FoldedSpan& span) {
    for (; !lines.ended(); lines.advance()) {
      const std::string_view line = trim(lines.line());
      if (is_ignored(line)) continue;
      const std::optional<FoldedLine> folded = split_folded(line);
      // The line is not quoted: it may be the command, with its secrets.
      if (!folded || !span.has_stack(lines.number(), folded->stack)) {
        const bool stump = !folded && has_frames(line) && !begins_with_prompt(line);
        warnings_.add(lines.number(), stump
                                          ? "left out, as it is cut off or damaged: it has no count"
                                          : "left out, as it is no stack");
        if (stump) refuse_if_wrapped(input_, lines, roots_);
        continue;
      }
      const double count = std::round(folded->count);
      if (count != folded->count) {
        warnings_.add(lines.number(),
                      fmt::format("the count {} is taken as {}", folded->count, count));
      }
      if (roots_.size() < kMostRoots) roots_.emplace(root_of(folded->stack));
      add(folded->stack, count, lines.number());
    }
  }

  void finish() {
    profile_.processes.emplace_back();
    Thread& thread = profile_.threads.emplace_back();
    thread.runs.reserve(counts_.size());
    const CallId call = profile_.calls.intern({});
    for (uint32_t id = 0; id < counts_.size(); ++id) {
      for (uint64_t left = counts_[id]; left > 0; left -= thread.runs.back().count) {
        thread.runs.push_back({.count = static_cast<uint32_t>(std::min<uint64_t>(left, UINT32_MAX)),
                               .stack = StackId{id},
                               .call = call,
                               .state = ThreadState::unknown});
      }
    }
    profile_.stats.ticks = thread.samples();
  }

 private:
  void add(std::string_view stack, double count, size_t line) {
    total_ += count;
    if (total_ > kMostSamples) {
      input_.fail(fmt::format("line {}: the counts add up to more than 2^50, the limit", line));
    }
    if (count == 0) return;
    const size_t id = index_of(intern(stack, line));
    counts_.resize(profile_.stacks.size());
    counts_[id] += static_cast<uint64_t>(count);
  }

  StackId intern(std::string_view text, size_t line) {
    StackTable::Stack stack;
    if (std::string_view rest = text; take_until(rest, ';') == kTruncatedLabel) {
      stack.end = StackEnd::unknown;
      text = rest;
    }
    while (!text.empty()) {
      const std::string_view name = take_until(text, ';');
      if (name.empty()) continue;
      frame_.function = name;
      stack.leaf = profile_.stacks.intern({profile_.frames.intern(frame_), stack.leaf});
      check_table_size(input_, profile_, line);
    }
    return profile_.stacks.intern(stack);
  }

  const Input& input_;
  Profile& profile_;
  LineWarnings warnings_{input_, profile_};
  Roots roots_;
  Frame frame_;
  std::vector<uint64_t> counts_;
  double total_ = 0;
};

}  // namespace

bool is_plainly_folded(std::string_view text) {
  size_t folded = 0;
  for (TextLines lines(text); !lines.ended(); lines.advance()) {
    if (has_frames(lines.line()) && split_folded(trim(lines.line()))) folded += lines.line().size();
  }
  return folded > text.size() / 10 * 8;
}

std::optional<Profile> read_folded(const Input& input, std::string_view text, TextParts& rest) {
  const FoldedSpan span = find_folded_span(TextLines(text));
  if (span.first == 0) return std::nullopt;
  if (span.two_counts) {
    input.fail(
        "every line ends in two counts, as in a difference of two profiles; give the two profiles "
        "themselves: --diff BASE FILE");
  }
  Profile profile;
  FoldedBuilder builder(input, profile);
  builder.add_lines(TextLines(text), span);
  for (std::string part; !rest.ended(); part.clear()) {
    const size_t lines_before = rest.lines();
    rest.add_to(part, kFoldedPartBytes);
    const TextLines lines(part, lines_before);
    builder.add_lines(lines, find_folded_span(lines));
  }
  builder.finish();
  return profile;
}

}  // namespace hotstack
