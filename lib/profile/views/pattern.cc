#include "profile/views/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>

#include "os/error.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// Whether it has \x80 to \xff, with or without braces.
bool names_high_byte(std::string_view expression) {
  for (size_t at = expression.find('\\'); at != std::string_view::npos;
       at = expression.find('\\', at + 2)) {
    const std::string_view rest = expression.substr(at + 1);
    if (!rest.starts_with('x')) continue;
    const std::string_view digits =
        rest.starts_with("x{") ? rest.substr(2, rest.find('}') - 2) : rest.substr(1, 2);
    if (parse_integer<uint8_t>(digits, 16) >= 0x80) return true;
  }
  return false;
}

}  // namespace

Pattern::Pattern(const std::string& expression) : expression_(expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  const auto compile = [&](uint32_t options) {
    return std::shared_ptr<pcre2_code>(
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(), options,
                      &error, &offset, nullptr),
        pcre2_code_free);
  };
  if (!names_high_byte(expression)) for_characters_ = compile(PCRE2_UTF);
  for_bytes_ = compile(0);
  if (for_characters_ || for_bytes_) return;
  std::array<PCRE2_UCHAR, 256> reason{};
  pcre2_get_error_message(error, reason.data(), reason.size());
  throw UsageError(fmt::format(
      "'{}' is not a regular expression: {} at character {}; put \\ before a literal ( [ + or *",
      expression, reinterpret_cast<const char*>(reason.data()), offset));
}

bool Pattern::matches_all_of(std::string_view text) const {
  return match(text, PCRE2_ANCHORED | PCRE2_ENDANCHORED);
}

bool Pattern::match(std::string_view text, uint32_t options) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (const pcre2_code* code : {for_characters_.get(), for_bytes_.get()}) {
    if (code == nullptr) continue;
    const int result =
        pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                    text.size(), 0, options, data.get(), nullptr);
    const bool not_utf8 = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
    if (!not_utf8) return result >= 0;
  }
  return false;
}

}  // namespace hotstack
