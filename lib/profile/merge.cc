#include "profile/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "profile/fields.h"

namespace hotstack {
namespace {

// For each id of one profile, the id of the same value in another.
class Renumbering {
 public:
  template <class Table, class Target>
  void add(const Table& from, Target& to) {
    for (auto value : from) {
      apply(value);
      const auto id = to.intern(value);
      std::get<std::vector<std::remove_const_t<decltype(id)>>>(ids_).push_back(id);
    }
  }

  template <class T>
  void apply(T& value) const {
    for_each_id(value, [this]<class Id>(Id& id) {
      if (index_of(id) != UINT32_MAX) id = std::get<std::vector<Id>>(ids_)[index_of(id)];
    });
  }

 private:
  std::tuple<std::vector<ModuleId>, std::vector<FrameId>, std::vector<StackTable::NodeId>,
             std::vector<StackId>, std::vector<CallId>, std::vector<NoteId>>
      ids_;
};

bool is_untimed(const Stats& stats) { return stats.started == Nanos(0) && stats.rate == 0; }

void merge_stats(Stats& stats, const Stats& other) {
  const bool in_turn = is_untimed(stats) && is_untimed(other);
  stats.ticks = in_turn ? stats.ticks + other.ticks : std::max(stats.ticks, other.ticks);
  if (stats.started == Nanos(0) || (other.started != Nanos(0) && other.started < stats.started)) {
    stats.started = other.started;
  }
  stats.duration = std::max(stats.duration, other.duration);
  stats.rate = std::max(stats.rate, other.rate);
  stats.missed_ticks = std::max(stats.missed_ticks, other.missed_ticks);
  stats.spared_ticks = std::max(stats.spared_ticks, other.spared_ticks);
  stats.stops += other.stops;
  // Two medians do not give the median of all. The larger one bounds it.
  stats.median_stop = std::max(stats.median_stop, other.median_stop);
  stats.longest_stop = std::max(stats.longest_stop, other.longest_stop);
}

void merge_warnings(Profile& profile, Profile& other) {
  const double rate = profile.stats.rate;
  const double other_rate = other.stats.rate;
  if (rate != 0 && other_rate != 0 && rate != other_rate) {
    other.warnings.push_back(
        fmt::format("profiles at {} Hz and {} Hz were merged, so the faster counts for more; "
                    "record at one rate",
                    std::min(rate, other_rate), std::max(rate, other_rate)));
  }
  // Thousands of profiles with a warning or two each must not each build a set of all.
  constexpr size_t kFew = 16;
  if (other.warnings.size() <= kFew) {
    for (std::string& warning : other.warnings) {
      if (std::ranges::count(profile.warnings, warning) == 0)
        profile.warnings.push_back(std::move(warning));
    }
    return;
  }
  std::unordered_set<std::string> known(profile.warnings.begin(), profile.warnings.end());
  for (std::string& warning : other.warnings) {
    if (known.insert(warning).second) profile.warnings.push_back(std::move(warning));
  }
}

// The same probe in two profiles has run side by side.
void merge_probes(Profile& profile, Profile& other) {
  if (profile.counts_hits() != other.counts_hits() && profile.samples() > 0 &&
      other.samples() > 0) {
    other.warnings.emplace_back(
        "the hits of a probe were merged with samples, which count something else; report them "
        "apart");
  }
  const size_t known = profile.probes.size();
  for (Probe& probe : other.probes) {
    const auto same = std::find_if(
        profile.probes.begin(), profile.probes.begin() + known,
        [&](const Probe& one) { return one.name == probe.name && one.writes == probe.writes; });
    if (same == profile.probes.begin() + known) {
      profile.probes.push_back(std::move(probe));
      continue;
    }
    same->partial |= probe.partial;
    same->hits += probe.hits;
    same->lost += probe.lost;
    same->on = std::max(same->on, probe.on);
    same->off = std::max(same->off, probe.off);
    std::ranges::move(probe.tallies, std::back_inserter(same->tallies));
    std::ranges::move(probe.listed, std::back_inserter(same->listed));
  }
}

// For profiles, and for what they have followed.
template <class Sampled>
void place_beside(Sampled& profile, Sampled& other) {
  for (Thread& thread : other.threads) {
    thread.process += profile.processes.size();
    profile.threads.push_back(std::move(thread));
  }
  std::ranges::move(other.processes, std::back_inserter(profile.processes));
}

void join_by_id(Profile& profile, Profile& other) {
  std::map<pid_t, uint32_t> processes;
  for (size_t i = 0; i < profile.processes.size(); ++i) processes[profile.processes[i].pid] = i;
  std::map<std::pair<uint32_t, pid_t>, size_t> threads;
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    threads[{profile.threads[i].process, profile.threads[i].tid}] = i;
  }
  for (Thread& thread : other.threads) {
    const Process& process = other.processes[thread.process];
    thread.process = processes.emplace(process.pid, profile.processes.size()).first->second;
    if (thread.process == profile.processes.size()) profile.processes.push_back(process);
    const auto [known, added] =
        threads.emplace(std::pair(thread.process, thread.tid), profile.threads.size());
    if (added) {
      profile.threads.push_back(std::move(thread));
      continue;
    }
    Thread& joined = profile.threads[known->second];
    if (joined.name.empty()) joined.name = thread.name;
    joined.runs.insert(joined.runs.end(), thread.runs.begin(), thread.runs.end());
  }
}

}  // namespace

void merge_into(Profile& profile, Profile other) {
  Renumbering renumbering;
  renumbering.add(other.modules, profile.modules);
  renumbering.add(other.frames, profile.frames);
  renumbering.add(other.stacks.*StackTable::kNodes, profile.stacks);
  renumbering.add(other.stacks.*StackTable::kStacks, profile.stacks);
  renumbering.add(other.calls, profile.calls);
  renumbering.add(other.notes, profile.notes);
  renumbering.apply(other.processes);
  renumbering.apply(other.threads);
  renumbering.apply(other.followed);
  place_beside(profile.followed, other.followed);
  renumbering.apply(other.probes);
  merge_probes(profile, other);

  if (is_untimed(profile.stats) && is_untimed(other.stats)) {
    join_by_id(profile, other);
  } else {
    place_beside(profile, other);
  }
  merge_warnings(profile, other);
  merge_stats(profile.stats, other.stats);
}

void merge_into(std::optional<Profile>& merged, Profile other) {
  if (merged) return merge_into(*merged, std::move(other));
  merged = std::move(other);
}

}  // namespace hotstack
