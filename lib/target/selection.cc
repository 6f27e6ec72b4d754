#include "target/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <thread>

#include "facts/variables.h"
#include "os/parse.h"
#include "target/ask_each.h"
#include "target/by_cgroup.h"
#include "target/by_container.h"
#include "target/by_name.h"
#include "target/census.h"

namespace hotstack {
namespace {

// In the middle of an exec, a process shows neither an environment nor a command line.
std::string read_environment(const ProcDir& dir) {
  constexpr int kMostTries = 100;
  std::string text;
  for (int tries = 0, with_command = 0; tries < kMostTries && with_command < 4; ++tries) {
    text = dir.read("environ").value_or("");
    if (!text.empty()) break;
    if (dir.read("cmdline").value_or("?").empty()) {
      with_command = 0;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else {
      ++with_command;
    }
  }
  return text;
}

std::vector<std::optional<Rank>> read_ranks(const std::vector<pid_t>& pids,
                                            RankVariables* counted) {
  const auto answers = ask_each(pids, [](const ProcDir& dir) {
    std::string words;
    for (const auto& rank : claimed_ranks(allowed_variables(read_environment(dir)))) {
      words += rank ? fmt::format("{} ", *rank) : "none ";
    }
    return words;
  });
  std::vector<RankClaims> claims(pids.size());
  for (size_t i = 0; i < pids.size(); ++i) {
    const std::string answer = answers[i].value_or("");
    std::string_view words = answer;
    for (auto& rank : claims[i]) rank = parse_integer<Rank>(take_word(words));
  }
  return settle_ranks(claims, counted);
}

// Gathers targets, and the reasons why some could not be had.
class Selector {
 public:
  explicit Selector(const Selection& selection) : selection_(selection) {}

  std::vector<Target> run(std::vector<std::string>& warnings, std::vector<pid_t>* left_over,
                          RankVariables* counted) && {
    Residents scope;
    for (const std::string& container : selection_.containers)
      attempt([&] { add_container(container, scope); });
    if (selection_.containers.empty()) {
      for (const pid_t id : selection_.pids) attempt([&] { add_given(id); });
    }
    for (const std::string& path : selection_.cgroups) {
      attempt([&] {
        const Residents members = find_in_cgroup(census(), path);
        scope.insert(scope.end(), members.begin(), members.end());
        if (selection_.names.empty()) add_found(members);
      });
    }
    add_names(scope);
    if (!selection_.ranks.empty()) keep_wanted_ranks(warnings, counted);
    if (selection_.hottest) keep_hottest(warnings);
    if (targets_.empty()) fail();
    if (left_over != nullptr) {
      if (selection_.children) add_descendants_without_room();
      *left_over = left_over_;
    } else if (!left_over_.empty()) {
      warnings.push_back(fmt::format(
          "only {} of {} processes are sampled, within the limit of {} open files; raise that "
          "(ulimit -Hn), or use hotstack dump, which takes them in turns",
          targets_.size(), targets_.size() + left_over_.size(), raise_open_file_limit()));
    }
    warnings.insert(warnings.end(), failures_.begin(), failures_.end());
    return std::move(targets_);
  }

 private:
  const Residents& census() {
    if (!census_) census_ = take_census();
    return *census_;
  }

  void attempt(const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (std::ranges::find(failures_, std::string_view(error.what())) == failures_.end())
        failures_.emplace_back(error.what());
    }
  }

  [[noreturn]] void fail() const {
    if (failures_.empty()) throw Error("every selected process has exited");
    if (failures_.size() == 1) throw Error(failures_.front());
    throw Error(
        fmt::format("none of the targets can be profiled:\n  {}", fmt::join(failures_, "\n  ")));
  }

  // The other half of the descriptors is for threads and modules.
  bool has_room(size_t processes) {
    if (processes <= 8) return true;
    if (room_ == 0) room_ = raise_open_file_limit() / 2;
    return processes + 8 <= room_;
  }

  void add_descendants_without_room() {
    const std::vector<pid_t> pids = candidates();
    if (has_room(pids.size())) return;
    for (size_t i = targets_.size() + left_over_.size(); i < pids.size(); ++i) add_found(pids[i]);
  }

  void add(Target target) {
    const auto [place, is_new] = places_.emplace(target.pid, targets_.size());
    if (is_new && has_room(targets_.size() + 1)) return targets_.push_back(std::move(target));
    if (is_new || place->second == targets_.size()) {
      if (!target.only_threads.empty()) {
        left_over_.push_back(target.only_threads.front());
      } else if (is_new) {
        left_over_.push_back(target.pid);
      }
      return;
    }
    std::vector<pid_t>& threads = targets_[place->second].only_threads;
    if (target.only_threads.empty()) threads.clear();
    if (threads.empty()) return;
    const pid_t thread = target.only_threads.front();
    if (!std::ranges::binary_search(threads, thread))
      threads.insert(std::ranges::lower_bound(threads, thread), thread);
  }

  void add_given(pid_t id) {
    try {
      add(open_target(id));
    } catch (const NothingToProfile& error) {
      // A container's small pids are mostly unused on the host, or belong to kernel threads.
      throw Error(error.what() + suggest_container(census(), id));
    }
  }

  void add_found(pid_t pid) {
    try {
      add(open_target(pid));
    } catch (const NothingToProfile&) {
      // It has exited since it was listed, and nobody asked for it by its id.
    }
  }

  void add_found(const Residents& residents) {
    for (const Resident& resident : residents) add_found(resident.pid);
  }

  void add_container(const std::string& query, Residents& scope) {
    const Residents members = find_in_container(census(), query);
    scope.insert(scope.end(), members.begin(), members.end());
    if (selection_.pids.empty() && selection_.names.empty()) add_found(members);
    for (const pid_t inner : selection_.pids) {
      attempt([&] {
        const auto id = find_inner_id(members, inner);
        if (!id)
          throw Error(fmt::format("no such process in container '{}': {}; it has {}", query, inner,
                                  list_members(members)));
        add(open_target(*id));
      });
    }
  }

  void add_names(const Residents& scope) {
    const bool scoped = !selection_.containers.empty() || !selection_.cgroups.empty();
    if (scoped && scope.empty()) return;
    const char* where = !scoped                         ? ""
                        : selection_.containers.empty() ? " in that cgroup"
                                                        : " in that container";
    for (const std::string& name : selection_.names) {
      attempt([&] { add_found(find_by_name(scoped ? scope : census(), name, where)); });
    }
  }

  // The targets in their order, and then their descendants if those count. With none, everybody.
  std::vector<pid_t> candidates() {
    std::vector<pid_t> pids;
    for (const Target& target : targets_) pids.push_back(target.pid);
    pids.insert(pids.end(), left_over_.begin(), left_over_.end());
    if (!pids.empty()) return selection_.children ? with_descendants(census(), pids) : pids;
    for (const Resident& resident : census()) pids.push_back(resident.pid);
    return pids;
  }

  // Of a process with another rank, nothing but the environment is ever read.
  void keep_wanted_ranks(std::vector<std::string>& warnings, RankVariables* counted) {
    if (targets_.empty() && !failures_.empty()) return;
    const std::vector<pid_t> pids = candidates();
    const std::vector<std::optional<Rank>> ranks = read_ranks(pids, counted);
    std::vector<Target> before = std::exchange(targets_, {});
    places_.clear();
    left_over_.clear();
    for (size_t i = 0; i < pids.size(); ++i) {
      if (!selection_.ranks.contains(ranks[i])) continue;
      i < before.size() ? add(std::move(before[i])) : add_found(pids[i]);
    }
    if (targets_.empty()) throw NoSuchRank(explain_no_rank(ranks, selection_.ranks));
    if (const RankSet missing = selection_.ranks.without(ranks); !missing.empty()) {
      warnings.push_back(missing_ranks_warning(missing));
    }
  }

  void keep_hottest(std::vector<std::string>& warnings) {
    if (targets_.empty() && !failures_.empty()) return;
    const std::vector<pid_t> pids = candidates();
    if (pids.empty()) throw Error("--hottest: no process but hotstack is visible");
    const pid_t hottest = find_hottest(pids, warnings);
    left_over_.clear();
    std::erase_if(targets_, [&](const Target& target) { return target.pid != hottest; });
    if (targets_.empty()) targets_.push_back(open_target(hottest));
  }

  const Selection& selection_;
  std::optional<Residents> census_;
  std::vector<Target> targets_;
  std::map<pid_t, size_t> places_;  // in `targets_`; its end for those left over
  std::vector<pid_t> left_over_;
  size_t room_ = 0;
  std::vector<std::string> failures_;
};

}  // namespace

std::vector<Target> select_targets(const Selection& selection, std::vector<std::string>& warnings,
                                   std::vector<pid_t>* left_over, RankVariables* counted) {
  if (selection.empty())
    throw UsageError("name a process: give its pid, or --name, --container, --cgroup or --hottest");
  require_own_proc();
  return Selector(selection).run(warnings, left_over, counted);
}

}  // namespace hotstack
