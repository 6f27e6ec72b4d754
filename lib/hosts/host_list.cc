#include "hosts/host_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "os/error.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kMostHosts = 100000;

// Appends each of `1-4,07` to each of `stems`. Empty for a bad list.
std::vector<std::string> append_numbers(const std::vector<std::string>& stems,
                                        std::string_view ranges) {
  std::vector<std::string> names;
  while (!ranges.empty()) {
    const std::string_view range = take_until(ranges, ',');
    const std::string_view digits = range.substr(0, range.find('-'));
    const auto first = parse_integer<uint32_t>(digits);
    const auto last = parse_integer<uint32_t>(range.substr(range.find('-') + 1));
    if (!first || !last || *first > *last) return {};
    for (uint64_t number = *first; number <= *last; ++number) {
      if (names.size() + stems.size() > kMostHosts) return {};
      for (const std::string& stem : stems) {
        names.push_back(fmt::format("{}{:0{}}", stem, number, digits.size()));
      }
    }
  }
  return names;
}

// Removes the first entry of `list`, and returns its hosts. Empty for a bad one.
std::vector<std::string> take_entry(std::string_view& list) {
  std::vector<std::string> names = {""};
  for (;;) {
    const size_t end = std::min(list.find_first_of(",[ \n"), list.size());
    for (std::string& name : names) name += list.substr(0, end);
    list.remove_prefix(end);
    if (!list.starts_with('[')) break;
    if (list.find(']') == std::string_view::npos) return {};
    names = append_numbers(names, take_until(list, ']').substr(1));
  }
  list = trim(list.substr(list.empty() ? 0 : 1));
  return names;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

}  // namespace

bool is_plain_word(std::string_view word) {
  return !word.empty() && word[0] != '-' && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./@:+").find(c) != std::string_view::npos;
  });
}

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  std::set<std::string> known;
  std::string_view rest = trim(list);
  do {
    const std::vector<std::string> names = take_entry(rest);
    if (names.empty() || !is_plain_word(names[0]) || hosts.size() + names.size() > kMostHosts) {
      throw UsageError(fmt::format("'{}' is not a list of up to {} hosts, as login,node[01-04]",
                                   list, kMostHosts));
    }
    for (const std::string& name : names) {
      if (known.insert(name).second) hosts.push_back(name);
    }
  } while (!rest.empty());
  return hosts;
}

std::vector<std::string> hosts_named_in(std::string_view launcher) {
  std::string_view program;
  std::string list;
  while (!launcher.empty()) {
    std::string_view rest = take_word(launcher);
    const std::string_view word = take_until(rest, '=');
    if (program.empty()) {
      const std::string_view name = base_name(word).substr(0, base_name(word).find('.'));
      if (is_one_of(name, {"srun", "pdsh", "clush", "mpirun", "mpiexec"})) program = name;
      continue;
    }
    const bool mpi = program.starts_with("mpi");
    if (!mpi && is_one_of(word, {"-x", "-X", "--exclude"})) return {};
    if (!(mpi ? is_one_of(word, {"-H", "-host", "--host", "-hosts"})
              : is_one_of(word, {"-w", "--nodelist"}))) {
      continue;
    }
    list.append(rest.empty() ? take_word(launcher) : rest) += ',';
  }
  std::erase_if(list, [](char c) { return c == '\'' || c == '"'; });
  // Groups, files and users are for the launcher to look up.
  if (list.empty() || list.find_first_of("@/") != std::string::npos) return {};
  try {
    std::set<std::string> hosts;
    for (const std::string& host : expand_hosts(list)) {
      // mpirun has `host:slots`, and pdsh `method:host`.
      hosts.insert(program == "pdsh" ? host.substr(host.find(':') + 1)
                                     : host.substr(0, host.find(':')));
    }
    return {hosts.begin(), hosts.end()};
  } catch (const UsageError&) {
    return {};
  }
}

}  // namespace hotstack
