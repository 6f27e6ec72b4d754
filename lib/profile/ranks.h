// The ranks of a parallel job, which its launcher puts into each process's environment.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

using Rank = int32_t;

// Where several tell the same, the first counts.
inline constexpr auto kRankVariables =
    std::to_array<std::string_view>({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "RANK",
                                     "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID"});
bool is_rank_variable(std::string_view name);

// What one environment says in each of those. A process inherits them like any variable.
using RankClaims = std::array<std::optional<Rank>, kRankVariables.size()>;
RankClaims claimed_ranks(std::span<const Variable> environment);

// Those of kRankVariables that count in a job.
using RankVariables = std::bitset<kRankVariables.size()>;

// The rank of each of a job's processes, as the innermost launcher has numbered them.
std::vector<std::optional<Rank>> settle_ranks(std::span<const RankClaims> claims,
                                              RankVariables* counted = nullptr);
// A part of a job may not show which launcher is the innermost. This gives each process of such a
// part its rank for good, by the variables that `counted` in the whole job.
void pin_ranks(Profile& profile, RankVariables counted);
// For each of `profile.processes`.
std::vector<std::optional<Rank>> ranks_of(const Profile& profile);

// The ranks that a user asked for.
class RankSet {
 public:
  // Adds `0-7,12`, with or without the brackets of a tree's label. Throws UsageError.
  void add(std::string_view list);

  bool empty() const { return ranges_.empty(); }
  bool contains(std::optional<Rank> rank) const;
  // Its ranks that are not among `ranks`.
  RankSet without(std::span<const std::optional<Rank>> ranks) const;
  std::string text() const;

 private:
  std::vector<std::pair<Rank, Rank>> ranges_;  // first and last; rising, and apart
};

// Removes all other processes, and warns of the ranks that are missing. Throws if none is left.
void keep_ranks(Profile& profile, const RankSet& wanted);

// The ranks to which --ranks has cut `profile`; empty if it has not.
RankSet chosen_ranks(const Profile& profile);

std::string missing_ranks_warning(const RankSet& missing);
// Why `ranks` has none of `wanted`, and what it has.
std::string explain_no_rank(std::span<const std::optional<Rank>> ranks, const RankSet& wanted);

}  // namespace hotstack
