#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

inline constexpr std::string_view kReadableKinds =
    "a saved profile, folded stacks, or the text of gdb, eu-stack, pstack, perf script, jstack, "
    "py-spy dump or Go's goroutine dump";

// Gives the text of an input with \n for each kind of line end, and without line numbers. Throws
// for binary data and overlong lines.
class TextParts {
 public:
  explicit TextParts(Input& input) : input_(input) {}

  // Adds whole lines to `text`: `size` bytes or a little more, or else the rest of the input.
  void add_to(std::string& text, size_t size = SIZE_MAX);
  bool ended() const { return ended_; }
  // How many lines it has given.
  size_t lines() const { return line_ - 1; }

 private:
  void check(std::string_view piece);

  Input& input_;
  std::string head_;     // of the input
  std::string partial_;  // a line whose end is yet to come
  size_t line_ = 1;
  size_t line_bytes_ = 0;
  bool after_return_ = false;
  bool ended_ = false;
};

// Walks through text a line at a time. A copy remembers the place.
class TextLines {
 public:
  explicit TextLines(std::string_view text, size_t lines_before = 0)
      : rest_(text), number_(lines_before) {
    advance();
  }

  bool ended() const { return ended_; }
  std::string_view line() const { return line_; }
  size_t number() const { return number_; }
  void advance();

 private:
  std::string_view rest_;
  std::string_view line_;
  size_t number_ = 0;
  bool ended_ = false;
};

// Adds warnings about places in one file to a profile, and only counts those after the first few.
class LineWarnings {
 public:
  LineWarnings(const Input& input, Profile& profile) : input_(input), profile_(profile) {}

  void add(size_t line, std::string_view problem);

 private:
  const Input& input_;
  Profile& profile_;
  size_t count_ = 0;
};

// Throws if what a reader has built from text, with the `pending` bytes that it has yet to put in,
// outgrows kMostTableBytes.
void check_table_size(const Input& input, const Profile& profile, size_t line, size_t pending = 0);

}  // namespace hotstack
