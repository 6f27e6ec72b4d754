#include "profile/ranks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "os/error.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kSchedulersVariable = kRankVariables.size() - 1;

// All that an outer launcher's process starts inherits its number. So where processes have both,
// the inner launcher's variable tells more of them apart, or else has counted further.
bool is_outer(size_t variable, size_t other, std::span<const RankClaims> claims) {
  std::set<Rank> own;
  std::set<Rank> others;
  for (const RankClaims& claim : claims) {
    if (!claim[variable] || !claim[other]) continue;
    own.insert(claim[variable].value_or(0));
    others.insert(claim[other].value_or(0));
  }
  if (own.size() != others.size()) return own.size() < others.size();
  return !own.empty() && other != kSchedulersVariable && *own.rbegin() < *others.rbegin();
}

}  // namespace

bool is_rank_variable(std::string_view name) {
  return std::ranges::find(kRankVariables, name) != kRankVariables.end();
}

RankClaims claimed_ranks(std::span<const Variable> environment) {
  RankClaims claims;
  for (size_t i = 0; i < claims.size(); ++i) {
    const auto variable = std::ranges::find(environment, kRankVariables[i], &Variable::name);
    if (variable == environment.end()) continue;
    if (const auto rank = parse_integer<Rank>(variable->value); rank >= 0) claims[i] = rank;
  }
  return claims;
}

std::vector<std::optional<Rank>> settle_ranks(std::span<const RankClaims> claims,
                                              RankVariables* counted) {
  std::vector<std::optional<Rank>> ranks(claims.size());
  bool numbered = false;
  for (size_t variable = 0; variable < kRankVariables.size(); ++variable) {
    // The scheduler also numbers batch scripts and daemons.
    bool counts = variable != kSchedulersVariable || !numbered;
    for (size_t other = 0; counts && other < kRankVariables.size(); ++other) {
      counts = other == variable || !is_outer(variable, other, claims);
    }
    if (counted != nullptr) counted->set(variable, counts);
    for (size_t i = 0; counts && i < claims.size(); ++i) {
      if (!ranks[i]) ranks[i] = claims[i][variable];
      numbered = numbered || ranks[i];
    }
  }
  return ranks;
}

std::vector<std::optional<Rank>> ranks_of(const Profile& profile) {
  std::vector<RankClaims> claims;
  claims.reserve(profile.processes.size());
  for (const Process& process : profile.processes) {
    claims.push_back(claimed_ranks(process.facts.environment));
  }
  std::vector<std::optional<Rank>> ranks = settle_ranks(claims);
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (const auto chosen = profile.processes[i].chosen_rank) ranks[i] = chosen;
  }
  return ranks;
}

void pin_ranks(Profile& profile, RankVariables counted) {
  for (Process& process : profile.processes) {
    const RankClaims claims = claimed_ranks(process.facts.environment);
    for (size_t i = 0; i < claims.size() && !process.chosen_rank; ++i) {
      if (counted[i]) process.chosen_rank = claims[i];
    }
  }
}

void RankSet::add(std::string_view list) {
  std::string_view rest = trim(list);
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  auto ranges = ranges_;
  do {
    const std::string_view range = take_until(rest, ',');
    const size_t dash = range.find('-');
    const auto first = parse_integer<Rank>(trim(range.substr(0, dash)));
    const auto last = parse_integer<Rank>(trim(range.substr(dash + 1)));
    if (!first || !last || *first > *last) {
      throw UsageError(fmt::format("'{}' is not a list of ranks, as 0-7,12", list));
    }
    ranges.emplace_back(*first, *last);
  } while (!rest.empty());
  std::ranges::sort(ranges);
  ranges_.clear();
  for (const auto& [first, last] : ranges) {
    if (ranges_.empty() || first - 1 > ranges_.back().second) ranges_.emplace_back(first, last);
    ranges_.back().second = std::max(ranges_.back().second, last);
  }
}

bool RankSet::contains(std::optional<Rank> rank) const {
  if (!rank) return false;
  const auto range = std::ranges::lower_bound(ranges_, *rank, {}, &std::pair<Rank, Rank>::second);
  return range != ranges_.end() && range->first <= *rank;
}

RankSet RankSet::without(std::span<const std::optional<Rank>> ranks) const {
  std::vector<Rank> present;
  for (const auto& rank : ranks) {
    if (contains(rank)) present.push_back(*rank);
  }
  std::ranges::sort(present);
  RankSet missing;
  auto next = present.begin();
  for (const auto& [first, last] : ranges_) {
    int64_t from = first;
    for (; next != present.end() && *next <= last; from = int64_t{*next++} + 1) {
      if (*next > from) missing.ranges_.emplace_back(from, *next - 1);
    }
    if (from <= last) missing.ranges_.emplace_back(from, last);
  }
  return missing;
}

std::string RankSet::text() const {
  std::string text;
  for (const auto& [first, last] : ranges_) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", first);
    if (last > first) text += fmt::format("-{}", last);
  }
  return text;
}

void keep_ranks(Profile& profile, const RankSet& wanted) {
  const std::vector<std::optional<Rank>> ranks = ranks_of(profile);
  if (std::ranges::none_of(ranks, [&](auto rank) { return wanted.contains(rank); })) {
    throw Error(explain_no_rank(ranks, wanted));
  }
  std::vector<Process> kept;
  std::vector<uint32_t> places(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) {
    places[i] = kept.size();
    if (!wanted.contains(ranks[i])) continue;
    kept.emplace_back(std::move(profile.processes[i])).chosen_rank = ranks[i];
  }
  profile.processes = std::move(kept);
  std::erase_if(profile.threads,
                [&](const Thread& t) { return !wanted.contains(ranks[t.process]); });
  for (Thread& thread : profile.threads) thread.process = places[thread.process];
  if (const RankSet missing = wanted.without(ranks); !missing.empty()) {
    profile.warnings.push_back(missing_ranks_warning(missing));
  }
}

RankSet chosen_ranks(const Profile& profile) {
  const std::vector<std::optional<Rank>> ranks = ranks_of(profile);
  std::string list;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const std::optional<Rank> chosen = profile.processes[i].chosen_rank;
    if (chosen != ranks[i]) return {};  // merged with a whole job
    if (chosen >= 0) list += fmt::format("{},", chosen.value_or(0));
  }
  RankSet set;
  if (!list.empty()) set.add(list);
  return set;
}

std::string missing_ranks_warning(const RankSet& missing) {
  return "--ranks: no selected process has rank " + missing.text();
}

std::string explain_no_rank(std::span<const std::optional<Rank>> ranks, const RankSet& wanted) {
  std::string present;
  for (const auto& rank : ranks) {
    if (rank) present += fmt::format("{},", *rank);
  }
  if (present.empty()) {
    return "--ranks: no selected process has a rank in an environment that hotstack may read; "
           "record the job's processes, or its launcher with --children";
  }
  RankSet found;
  found.add(present);
  return fmt::format("{}; there are ranks {}", missing_ranks_warning(wanted), found.text());
}

}  // namespace hotstack
