#include "profile/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>

#include "os/error.h"

namespace hotstack {

Pattern::Pattern(const std::string& expression) : expression_(expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(), 0,
                            &error, &offset, nullptr),
              pcre2_code_free);
  if (code_) return;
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
  return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                     text.size(), 0, options, data.get(), nullptr) >= 0;
}

}  // namespace hotstack
