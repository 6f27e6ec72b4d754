#include "target/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "os/host_name.h"
#include "profile/names.h"
#include "target/container.h"

namespace hotstack {

Process describe_process(pid_t pid, const ProcDir& dir) {
  Process process{.pid = pid, .host = own_host_name()};
  const auto status = dir.status();
  if (!status) return process;
  process.inner_pid = status->inner_id();
  process.parent = status->parent;
  process.name = status->name;
  // Like the inner pid, a container is news only if hotstack is outside it.
  const std::string container = container_of(dir, *status);
  if (container != own_container()) process.container = short_container_id(container);
  return process;
}

bool is_kernel_thread(pid_t pid, const ProcStatus& status) {
  // They all descend from kthreadd, which is pid 2 and has no parent.
  return !status.has_memory && !status.dead() &&
         (status.parent == 2 || (pid == 2 && status.parent == 0));
}

std::string plain_text(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(
      plain, [](char c) { return c < ' ' || c > '~'; }, '?');
  return plain;
}

std::string shell_word(std::string_view text) {
  const auto harmless = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_' || c == '.' ||
           c == '/';
  };
  if (!text.empty() && std::ranges::all_of(text, harmless)) return std::string(text);
  std::string word = "'";
  for (const char c : text) {
    if (c == '\'') {
      word += "'\\''";
    } else if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      word += fmt::format("'$'\\x{:02x}''", int{c});
    } else {
      word += c;
    }
  }
  return word + "'";
}

std::string list_some(const std::vector<std::string>& items) {
  const size_t shown = std::min<size_t>(items.size(), 20);
  std::string text = fmt::format("{}", fmt::join(items.begin(), items.begin() + shown, ", "));
  if (shown < items.size()) text += fmt::format(" and {} more", items.size() - shown);
  return text;
}

std::string label_process(pid_t pid, std::string_view name) {
  return name.empty() ? std::to_string(pid) : fmt::format("{} ({})", pid, plain_text(name));
}

}  // namespace hotstack
