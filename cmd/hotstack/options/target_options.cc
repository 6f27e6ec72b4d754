#include "options/target_options.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "console.h"
#include "options/values.h"
#include "os/error.h"
#include "os/fd.h"
#include "os/parse.h"
#include "target/refusal.h"

namespace hotstack {
namespace {

bool is_data_file(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && !may_access(path, X_OK);
}

// Commas or blanks set pids apart, so "$(pgrep x)" works too.
void add_pids(std::string list, std::vector<pid_t>& pids) {
  std::ranges::replace(list, ',', ' ');
  std::string_view words = trim(list);
  if (words.empty()) throw UsageError("a pid is missing: the argument is empty");
  while (!words.empty()) {
    const std::string_view word = take_word(words);
    const auto pid = parse_integer<pid_t>(word);
    if (pid && *pid > 0) {
      pids.push_back(*pid);
    } else if (word.find_first_not_of("+-.0123456789") == std::string_view::npos) {
      throw UsageError(fmt::format("'{}' is not a pid", word));
    } else if (is_command(word)) {
      throw UsageError(fmt::format(
          "the command comes first: hotstack {0} PID; for processes of that name use --name {0}",
          word));
    } else if (word.find('/') != std::string_view::npos && !is_data_file(std::string(word))) {
      throw UsageError(
          fmt::format("'{0}' is not a pid; to start it use hotstack -- {0}, and for processes that "
                      "run it --name {1}",
                      word, base_name(word)));
    } else if (is_data_file(std::string(word))) {
      throw UsageError(
          fmt::format("'{0}' is a file, not a pid; use hotstack report {0} for a profile, or "
                      "hotstack dump --core {0} for a core file",
                      word));
    } else {
      throw UsageError(
          fmt::format("'{0}' is not a pid; for processes of that name use --name {0}, to start it "
                      "use hotstack -- {0}, or see hotstack --help",
                      word));
    }
  }
}

}  // namespace

void add_target_options(const Options& options, Selection& selection) {
  const auto pids = [&selection](const std::string& list) { add_pids(list, selection.pids); };
  const auto append_to = [](std::vector<std::string>& values) {
    return [&values](const std::string& value) { values.push_back(not_empty(value)); };
  };
  options.operands("PID", "A process; a thread id selects only that thread", pids);
  const Options group = options.group("Targets");
  group.values("-p,--pid", "PID[,PID...]", "These processes", pids);
  group.values("--name", "NAME", "The processes with this name", append_to(selection.names));
  group.values("--container", "ID", "A container, by name or id prefix; pids are then its own",
               append_to(selection.containers));
  group.values("--cgroup", "PATH", "Every process in this cgroup and below",
               append_to(selection.cgroups));
  group.flag("--children", "Also all descendants, those born later included", selection.children);
  group.flag("--hottest", "Only the process using most CPU, of those selected or of all",
             selection.hottest);
  add_ranks_option(group, selection.ranks);
}

void add_ranks_option(const Options& options, RankSet& ranks) {
  options.values("--ranks", "LIST", "Of a parallel job, only these ranks, as 0-7,12",
                 [&ranks](const std::string& list) { ranks.add(list); });
}

void check_before_command() {
  require_own_proc();
  if (const auto refusal = foresee_refusal_of_command()) complain(*refusal);
}

}  // namespace hotstack
