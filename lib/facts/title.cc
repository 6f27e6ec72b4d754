#include "facts/title.h"

#include <algorithm>
#include <cstring>

#include "os/parse.h"

namespace hotstack {
namespace {

bool may_name_secret(std::string_view word) {
  constexpr const char* kParts[] = {"pass", "token", "secret", "key", "auth", "bearer"};
  const std::string text(word);
  return std::ranges::any_of(
      kParts, [&](const char* part) { return strcasestr(text.c_str(), part) != nullptr; });
}

}  // namespace

std::string rewritten_title(std::string_view cmdline) {
  constexpr size_t kLongestTitle = 120;
  std::string_view text = trim(take_until(cmdline, '\0'));
  if (cmdline.find_first_not_of(std::string_view("\0 ", 2)) != cmdline.npos) return "";
  // `postgres: app shop idle`, `sidekiq 7.1 app [0 of 5 busy]`
  const bool has_status = text.ends_with(']') && text.find(" [") != text.npos;
  std::string title(take_word(text));
  if (!title.ends_with(':') && !has_status) return "";
  const size_t name_size = title.size();
  for (std::string_view word; !(word = take_word(text)).empty();) {
    if (word.starts_with('-') || word.find_first_of("/=@") != word.npos || may_name_secret(word) ||
        title.size() + word.size() >= kLongestTitle) {
      if (title.size() > name_size) title += " …";
      break;
    }
    title.append(" ").append(word);
  }
  return title.size() > name_size && name_size < kLongestTitle ? title : "";
}

}  // namespace hotstack
