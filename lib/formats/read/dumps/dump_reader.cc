#include "formats/read/dumps/dump_reader.h"

#include <algorithm>
#include <utility>

#include "formats/printable.h"
#include "formats/read/pasted_line.h"

namespace hotstack {
namespace {

constexpr size_t kLongestDumpLine = 65536;
constexpr size_t kMostWrappedParts = 32;
constexpr size_t kMostStrays = 8;
constexpr size_t kNarrowestTerminal = 40;

std::string_view without_trailing_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// Whether `line` is as wide as the widest, but for `slack`. A tab may have taken up to 8 columns.
bool fills_width(std::string_view line, size_t widest, size_t slack) {
  const size_t width = display_width(line) + 7 * std::ranges::count(line, '\t');
  return width >= kNarrowestTerminal && width + slack >= widest;
}

// Where C++ names always have a space.
bool breaks_at_space(std::string_view before, std::string_view after) {
  return before.ends_with(',') || (before.ends_with('>') && after.starts_with('>'));
}

}  // namespace

std::string_view DumpReader::body_of(std::string_view line) const {
  // perf pads its headings, so an indent is a prefix only of the lines that have it too.
  return trim(prefix_).empty() && !line.starts_with(prefix_) ? line : without_prefix(line, prefix_);
}

DumpReader::Match DumpReader::match(std::string_view line) const {
  if (line.size() > kLongestDumpLine) return {};
  line = without_trailing_space(line);
  const std::string_view body = body_of(line);
  for (size_t i = 0; i < forms_.size(); ++i) {
    const bool whole_line = forms_[i].role == Role::heading || forms_[i].role == Role::boundary;
    if (const auto groups = patterns_[i]->find_in(whole_line ? line : body)) {
      return {&forms_[i], *groups};
    }
  }
  return {};
}

// Adds to `line` those after it that make it one of the tool's, if there are such. A mail program
// breaks a line in place of a space, and a terminal anywhere, but always at its edge.
void DumpReader::join_wrapped(TextLines& lines, std::string& line, const Match& first) {
  std::string joined = line;
  std::string last = line;
  TextLines ahead = lines;
  for (size_t parts = 1; parts < kMostWrappedParts && joined.size() < kLongestDumpLine; ++parts) {
    ahead.advance();
    std::string next = plain_line(ahead.line());
    const std::string_view rest = body_of(next);
    const bool ends_number = rest.find_first_not_of("0123456789") == std::string_view::npos;
    if (trim(rest).empty() || (first.sure() && !ends_number)) return;
    const bool at_edge = !ragged_ && fills_width(last, widest_, 0) && !breaks_at_space(last, rest);
    // The end of a long name can look like a frame of its own.
    const Match alone = match(next);
    if (alone.is(Role::heading) || alone.is(Role::boundary)) return;
    if (alone.usable() && (first.usable() || !(at_edge || first.is(Role::stump)))) return;

    const std::string tight = joined + std::string(rest);
    const std::string spaced =
        joined + " " + std::string(rest.substr(rest.find_first_not_of(" \t")));
    const Match as_tight = at_edge ? match(tight) : Match{};
    const bool by_space = !first.sure() && !as_tight.sure() && match(spaced).sure();
    const bool improves = as_tight.usable() && !alone.usable() && (!first.usable() || ends_number);
    joined = at_edge && !by_space ? tight : spaced;
    if (as_tight.sure() || by_space || improves) {
      line = joined;
      lines = ahead;
      // A space at the edge may have been trimmed.
      ragged_ = ragged_ || !fills_width(last, widest_, 1);
      widest_ = std::max(widest_, display_width(last));
      if (as_tight.sure() || by_space) return;
    }
    last = std::move(next);
    if (--failed_matches_left_ == 0) return;
  }
}

void DumpReader::mark_cut_off() {
  warn("a frame is cut off or damaged");
  cut_off_ = true;
}

void DumpReader::close() {
  if (std::exchange(cut_off_, false)) sample_.end = StackEnd::unknown;
  if (std::exchange(open_, false)) end_stack();
  sample_ = {};
  frames_.clear();
  strays_.clear();
}

// Another thread of the program may write into the same log, so a stack outlasts a few other lines.
void DumpReader::pass_over() {
  if (!tail_may_follow_) strays_.push_back(line_);
  if (after_blank_ || strays_.size() > kMostStrays) close();
}

void DumpReader::take(const Match& found) {
  if (found.form == nullptr) return pass_over();
  if (found.is(Role::heading) || found.is(Role::boundary)) {
    close();
    open_ = found.is(Role::heading);
    warned_of_orphan_ = false;
  } else if (!open_) {
    if (found.is(Role::frame) && found.sure() && !std::exchange(warned_of_orphan_, true)) {
      warn("left out: frames that follow no thread's heading");
    }
    return;
  } else if (found.is(Role::stump)) {
    if (!after_blank_ && strays_.empty()) return mark_cut_off();
    return pass_over();
  } else if (found.is(Role::frame)) {
    // After other text, only what is surely a frame goes on with the stack.
    if (!found.sure() && !strays_.empty()) return pass_over();
    for (const size_t stray : strays_) profile_.warn(stray, "left out, as it is no frame");
    strays_.clear();
    if (std::exchange(cut_off_, false)) frames_.push_back({.function = kMissingFrames});
  }
  if (found.form->take) found.form->take(found.groups);
  profile_.check_size(line_, frames_.size() * sizeof(TextFrame));
}

std::optional<Profile> DumpReader::read(std::string_view text, std::vector<LineForm> forms) {
  forms_ = std::move(forms);
  for (const LineForm& form : forms_) patterns_.push_back(&LinePattern::of(form.pattern));
  for (TextLines lines(text); !lines.ended(); lines.advance()) {
    std::string line = plain_line(lines.line());
    if (trim(body_of(line)).empty() && !headings_may_be_blank_) {
      after_blank_ = true;
      continue;
    }
    line_ = lines.number();
    Match found = match(line);
    if (found.is(Role::heading)) prefix_ = found.groups["prefix"];
    if (found.sure()) widest_ = std::max(widest_, display_width(line));
    const bool ends_in_digit = !line.empty() && line.back() >= '0' && line.back() <= '9';
    if ((open_ || found.is(Role::heading)) && (!found.sure() || ends_in_digit) &&
        failed_matches_left_ > 0) {
      join_wrapped(lines, line, found);
      if (lines.number() != line_) found = match(line);
    }
    take(found);
    tail_may_follow_ =
        (found.is(Role::heading) || found.is(Role::detail)) && line.size() >= kNarrowestTerminal;
    after_blank_ = false;
  }
  close();
  return profile_.finish();
}

}  // namespace hotstack
