#include "formats/read/dump_reader.h"

#include <algorithm>
#include <utility>

#include "formats/read/pasted_line.h"

namespace hotstack {
namespace {

constexpr size_t kLongestDumpLine = 65536;
constexpr size_t kMostWrappedParts = 32;
constexpr size_t kMostStrays = 8;
constexpr size_t kNarrowestTerminal = 40;
// A tab is one byte and up to this many columns.
constexpr size_t kTabColumns = 8;

std::string_view without_trailing_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

DumpReader::Match DumpReader::match(std::string_view line) const {
  if (line.size() > kLongestDumpLine) return {};
  line = without_trailing_space(line);
  const std::string_view body = without_prefix(line, prefix_);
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
  size_t last = line.size();
  TextLines ahead = lines;
  for (size_t parts = 1; parts < kMostWrappedParts && joined.size() < kLongestDumpLine; ++parts) {
    ahead.advance();
    const std::string next = plain_line(ahead.line());
    const std::string_view rest = without_prefix(next, prefix_);
    if (trim(rest).empty()) return;
    const bool is_long = last >= kNarrowestTerminal && last + kTabColumns > widest_;
    const bool at_edge = is_long && !ragged_ && !joined.ends_with(',');
    // The end of a long name can look like a frame of its own.
    const Match alone = match(next);
    if (alone.is(Role::heading) || alone.is(Role::boundary)) return;
    if (alone.usable() && (first.usable() || !(at_edge || first.is(Role::stump)))) return;

    const std::string tight = joined + std::string(rest);
    const std::string spaced = joined + " " + std::string(rest);
    const Match as_tight = at_edge ? match(tight) : Match{};
    const bool by_space = !as_tight.sure() && match(spaced).sure();
    const bool ends_number = rest.find_first_not_of("0123456789") == std::string_view::npos;
    const bool improves = as_tight.usable() && !alone.usable() && (!first.usable() || ends_number);
    joined = at_edge && !by_space ? tight : spaced;
    if (as_tight.sure() || by_space || improves) {
      line = joined;
      lines = ahead;
      widest_ = std::max(widest_, last);
      ragged_ = ragged_ || !is_long;
      if (as_tight.sure() || by_space) return;
    }
    last = next.size();
  }
}

void DumpReader::mark_cut_off() {
  warn("a frame is cut off or damaged");
  sample_.end = StackEnd::unknown;
}

void DumpReader::close() {
  if (std::exchange(open_, false)) end_stack();
  sample_ = {};
  frames_.clear();
  strays_.clear();
}

void DumpReader::take(const Match& found) {
  if (found.form == nullptr) {
    // Another thread of the program may write into the same log.
    strays_.push_back(line_);
    if (after_blank_ || strays_.size() > kMostStrays) close();
    return;
  }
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
    return take({});
  } else if (found.is(Role::frame)) {
    // After other text, only what is surely a frame goes on with the stack.
    if (!found.sure() && !strays_.empty()) return take({});
    for (const size_t stray : strays_) profile_.warn(stray, "left out, as it is no frame");
    strays_.clear();
  }
  if (found.form->take) found.form->take(found.groups);
  profile_.check_size(line_, frames_.size() * sizeof(TextFrame));
}

std::optional<Profile> DumpReader::read(std::string_view text, std::vector<LineForm> forms) {
  forms_ = std::move(forms);
  for (const LineForm& form : forms_) patterns_.push_back(&LinePattern::of(form.pattern));
  for (TextLines lines(text); !lines.ended(); lines.advance()) {
    std::string line = plain_line(lines.line());
    if (trim(without_prefix(line, prefix_)).empty()) {
      after_blank_ = true;
      continue;
    }
    line_ = lines.number();
    Match found = match(line);
    if (found.is(Role::heading)) {
      prefix_ = trim(found.groups["prefix"]).empty() ? "" : found.groups["prefix"];
    }
    if (found.sure()) {
      widest_ = std::max(widest_, line.size());
    } else if (open_ || found.is(Role::heading)) {
      join_wrapped(lines, line, found);
      if (lines.number() != line_) found = match(line);
    }
    take(found);
    after_blank_ = false;
  }
  close();
  return profile_.finish();
}

}  // namespace hotstack
