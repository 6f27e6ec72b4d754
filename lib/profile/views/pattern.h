#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace hotstack {

// A regular expression in Perl's syntax. It matches characters, but bytes where it or the text is
// not UTF-8, or where it names a byte as \xe2.
class Pattern {
 public:
  // Throws UsageError, with the place of the mistake.
  explicit Pattern(const std::string& expression);

  const std::string& expression() const { return expression_; }
  bool found_in(std::string_view text) const { return match(text, 0); }
  bool matches_all_of(std::string_view text) const;

 private:
  bool match(std::string_view text, uint32_t options) const;

  std::string expression_;
  // One of them may be null.
  std::shared_ptr<pcre2_real_code_8> for_characters_;
  std::shared_ptr<pcre2_real_code_8> for_bytes_;
};

}  // namespace hotstack
