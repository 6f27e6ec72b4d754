#include "values/text.h"

#include <fmt/format.h>

namespace hotstack::values {

std::string quoted(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\"\\\n\t\r";
  constexpr std::string_view kEscaped = "\"\\ntr";
  std::string text = "\"";
  for (const char letter : bytes) {
    if (const size_t at = kSpecial.find(letter); at != kSpecial.npos) {
      text += {'\\', kEscaped[at]};
    } else {
      text += letter;
    }
  }
  return text + '"';
}

std::string quoted_start(std::string_view bytes, uint64_t shown_length, uint64_t whole_length) {
  return quoted(bytes) + (shown_length < whole_length ? fmt::format("… (len {})", whole_length) : "");
}

void List::add(const std::string& part) {
  text_ += count_++ == 0 ? part : ", " + part;
  --room_;
}

std::string List::within(std::string_view open, std::string_view close, uint64_t whole) const {
  const char* rest = count_ == 0 ? "…" : ", …";
  return fmt::format("{}{}{}{}", open, text_, count_ < whole ? rest : "", close);
}

std::string more_variables(size_t count) { return fmt::format("{} more not shown", count); }

}  // namespace hotstack::values
