#include "target/by_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "os/parse.h"
#include "target/access.h"
#include "target/ask_each.h"
#include "target/describe.h"

namespace hotstack {
namespace {

constexpr size_t kKernelNameSize = 15;  // longer names are cut

enum class NameMatch : char { yes = 'y', no = 'n', unknown = '?' };
using Question = NameMatch (*)(const ProcDir&, std::string_view name);

NameMatch program_is_named(const ProcDir& dir, std::string_view name) {
  const std::string link = dir.read_link("exe").value_or("");
  std::string_view path = link;
  strip_deleted(path);
  return path == name || base_name(path) == name ? NameMatch::yes : NameMatch::no;
}

// For a process whose name was cut: the whole is that of its program or script.
NameMatch whole_name_is(const ProcDir& dir, std::string_view name) {
  const std::string command = dir.read("cmdline").value_or("");
  for (std::string_view words = command; !words.empty();) {
    const std::string_view word = base_name(take_until(words, '\0'));
    if (word.starts_with(name.substr(0, kKernelNameSize)))
      return word == name ? NameMatch::yes : NameMatch::no;
  }
  return NameMatch::unknown;
}

[[noreturn]] void fail_to_find_name(const Residents& among, const std::string& name,
                                    const std::string& where) {
  std::set<std::string> close;
  for (const Resident& resident : among) {
    const std::string& other = resident.status.name;
    if (!where.empty() || strcasestr(other.c_str(), name.c_str()) != nullptr ||
        (other.size() > 3 && strcasestr(name.c_str(), other.c_str()) != nullptr)) {
      close.insert(plain_text(other));
    }
  }
  std::string text = fmt::format("no process{} is named '{}'", where, name);
  if (!close.empty())
    text += fmt::format("; there {} {}", close.size() == 1 ? "is" : "are",
                        list_some({close.begin(), close.end()}));
  throw Error(text + hidepid_note());
}

}  // namespace

Residents find_by_name(const Residents& among, const std::string& name, const std::string& where) {
  Residents found;
  std::ranges::copy_if(among, std::back_inserter(found), [&](const Resident& resident) {
    return resident.status.name == std::string_view(name).substr(0, kKernelNameSize);
  });
  const auto keep = [&](const Residents& asked, Question question, auto accept) {
    std::vector<pid_t> pids;
    for (const Resident& resident : asked) pids.push_back(resident.pid);
    const auto answers = ask_each(pids, [&](const ProcDir& dir) {
      return std::string(1, static_cast<char>(question(dir, name)));
    });
    Residents kept;
    for (size_t i = 0; i < asked.size(); ++i) {
      const std::string answer = answers[i].value_or("?");
      if (!answer.empty() && accept(static_cast<NameMatch>(answer[0]))) kept.push_back(asked[i]);
    }
    return kept;
  };
  if (name.size() > kKernelNameSize)
    found = keep(found, whole_name_is, [](NameMatch answer) { return answer != NameMatch::no; });
  if (found.empty())
    found =
        keep(among, program_is_named, [](NameMatch answer) { return answer == NameMatch::yes; });
  if (found.empty()) fail_to_find_name(among, name, where);
  return found;
}

}  // namespace hotstack
