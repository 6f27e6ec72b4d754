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

// All of `input`, with \n for each kind of line end, and without line numbers. Throws for binary
// data and overlong lines.
std::string read_text(Input& input);

// Walks through text a line at a time. A copy remembers the place.
class TextLines {
 public:
  explicit TextLines(std::string_view text) : rest_(text) { advance(); }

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
