// How a user names a function or a variable.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "probe/request.h"

namespace hotstack::probe {

// `[FILE:]NAME[+OFFSET][:LENGTH]` or `0xADDRESS[:LENGTH]`.
struct Place {
  std::string file;                // a library, the program, or a source file
  std::string name;                // empty for an address
  std::optional<uint64_t> offset;  // or the address
  std::optional<uint64_t> length;
};

// Throws UsageError.
Place parse_place(const ProbeRequest& request);

// Better ones come first.
enum class Match : uint8_t { whole, without_scopes, none };

// Tells the symbols that a name stands for.
class NamePattern {
 public:
  explicit NamePattern(std::string_view name);

  // `symbol` may be mangled, or a compiler's clone.
  Match match(std::string_view symbol) const;
  // Whether a user who wrote the name may have meant that symbol.
  bool resembles(std::string_view symbol) const;
  // The part that any such symbol holds as it is; empty for an operator.
  const std::string& identifier() const { return identifier_; }
  const std::string& text() const { return text_; }

 private:
  Match match_spelling(std::string_view spelling) const;

  std::string text_;
  std::string name_;  // without blanks
  std::string identifier_;
};

}  // namespace hotstack::probe
