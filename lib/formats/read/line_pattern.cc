#include "formats/read/line_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <map>
#include <stdexcept>

namespace hotstack {

std::string_view Groups::operator[](const char* name) const {
  const int index = pcre2_substring_number_from_name(code_, reinterpret_cast<PCRE2_SPTR>(name));
  return index < 0 ? std::string_view() : groups_.at(index);
}

const LinePattern& LinePattern::of(const char* expression) {
  thread_local std::map<const char*, LinePattern> compiled;
  return compiled.try_emplace(expression, expression).first->second;
}

LinePattern::LinePattern(const char* expression)
    : data_(pcre2_match_data_create(Groups::kMost, nullptr), pcre2_match_data_free) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression), PCRE2_ZERO_TERMINATED,
                            PCRE2_NO_AUTO_CAPTURE, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) throw std::logic_error(fmt::format("bad pattern at {}: {}", offset, expression));
  // Where executable memory is refused, PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::optional<Groups> LinePattern::find_in(std::string_view text) const {
  const int count =
      pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                  text.size(), 0, 0, data_.get(), nullptr);
  if (count <= 0) return std::nullopt;
  Groups found;
  found.code_ = code_.get();
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data_.get());
  for (int i = 0; i < count; ++i, bounds += 2) {
    if (bounds[0] != PCRE2_UNSET) found.groups_[i] = text.substr(bounds[0], bounds[1] - bounds[0]);
  }
  return found;
}

}  // namespace hotstack
