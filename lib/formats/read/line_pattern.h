#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "os/parse.h"

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;

namespace hotstack {

// The named groups of a match. They point into the text that was matched.
class Groups {
 public:
  // Empty if the pattern has no such group, or if it took no part.
  std::string_view operator[](const char* name) const;
  // 0 if the group is no number of that type. Hexadecimal after 0x.
  template <class Integer>
  Integer number(const char* name) const {
    const std::string_view text = (*this)[name];
    return parse_integer<Integer>(text, text.starts_with("0x") ? 16 : 10).value_or(0);
  }

 private:
  friend class LinePattern;
  static constexpr size_t kMost = 10;

  const pcre2_real_code_8* code_ = nullptr;
  std::array<std::string_view, kMost> groups_;
};

// One of the readers' own regular expressions. The text is untrusted, so each is written to fail
// without going back far.
class LinePattern {
 public:
  // Compiles the literal `expression` once for each thread.
  static const LinePattern& of(const char* expression);
  explicit LinePattern(const char* expression);

  std::optional<Groups> find_in(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::shared_ptr<pcre2_real_match_data_8> data_;
};

}  // namespace hotstack
