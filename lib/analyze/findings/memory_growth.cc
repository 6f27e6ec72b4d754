#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

constexpr double kLeastGrowth = 2 << 20;

// Steady: the low mark of each fifth of the time is above that of the fifth before, by at least a
// quarter of its fair share. That is not so for a start-up that levels off, for one large
// allocation, or for the saw teeth of a garbage collector.
bool grows_steadily(const std::vector<Usage>& usage) {
  constexpr size_t kParts = 5;
  if (usage.size() < kParts) return false;
  const double span = in_seconds(usage.back().time - usage[0].time);
  const auto first = static_cast<double>(usage[0].memory);
  const double growth = static_cast<double>(usage.back().memory) - first;
  if (span < 0.8 || growth < std::max(kLeastGrowth, first / 200)) return false;

  std::array<double, kParts> low{};
  double peak = 0;
  for (const Usage& reading : usage) {
    const auto memory = static_cast<double>(reading.memory);
    if (peak - memory > growth / 4) return false;
    peak = std::max(peak, memory);
    const double part = kParts * in_seconds(reading.time - usage[0].time) / span;
    double& mark = low[static_cast<size_t>(std::clamp<double>(part, 0, kParts - 1))];
    mark = mark == 0 ? memory : std::min(mark, memory);
  }
  const double step = growth / kParts / 4;
  return std::ranges::adjacent_find(low, [&](double a, double b) { return b - a < step; }) ==
             low.end() &&
         first + growth - low.back() >= step / 2;
}

struct Faults {
  pid_t tid = 0;
  StackId stack{};
  uint64_t count = 0;
};

// Without `exact`, from the samples, each of which is charged with the faults since the one before.
std::vector<Faults> faults_by_place(const Suspect& suspect, bool exact) {
  std::map<std::pair<pid_t, StackId>, uint64_t> by_stack;
  for (const Thread* thread : suspect.threads) {
    if (exact) {
      for (const FaultSite& site : thread->fault_sites)
        by_stack[{thread->tid, site.stack}] += site.faults;
      continue;
    }
    for (const Run& run : thread->runs) {
      if (run.page_faults > 0) by_stack[{thread->tid, run.stack}] += run.page_faults;
    }
  }
  std::vector<Faults> ranked;
  ranked.reserve(by_stack.size());
  for (const auto& [key, count] : by_stack) ranked.push_back({key.first, key.second, count});
  std::ranges::stable_sort(ranked, std::greater(), &Faults::count);
  // Stacks that differ only inside the C library are one place.
  std::map<std::string, size_t> known;
  std::vector<Faults> places;
  for (const Faults& faults : ranked) {
    const auto [entry, added] =
        known.try_emplace(own_place(suspect.profile, faults.stack), places.size());
    if (added) {
      places.push_back(faults);
    } else {
      places[entry->second].count += faults.count;
    }
  }
  std::ranges::stable_sort(places, std::greater(), &Faults::count);
  return places;
}

void add_fault_stacks(const Suspect& suspect, Finding& finding) {
  std::vector<Faults> places = faults_by_place(suspect, true);
  const bool exact = !places.empty();
  if (!exact) places = faults_by_place(suspect, false);
  if (places.empty()) return;
  uint64_t total = 0;
  for (const Faults& place : places) total += place.count;
  for (const Faults& place : places) {
    if (finding.stacks.size() == 3 || (!finding.stacks.empty() && place.count * 10 < total)) break;
    if (std::ranges::count(finding.tids, place.tid) == 0) finding.tids.push_back(place.tid);
    const double percent = percent_of(static_cast<double>(place.count), static_cast<double>(total));
    finding.stacks.push_back(
        {fmt::format("{}{:.0f}% of the page faults", exact ? "" : "seen after ", percent),
         place.tid, place.stack});
  }
  const std::string who = thread_words(suspect.profile, {suspect.thread(places[0].tid)});
  finding.text += " Page faults came most from " + who;
  finding.text +=
      exact ? own_place(suspect.profile, places[0].stack) + "."
            : ". No perf event caught one, so its stacks only show where it was seen next.";
  finding.facts.push_back({"fault_stacks", exact ? "exact" : "nearby"});
}

std::string limit_words(const Process& process, int64_t bytes_per_second) {
  const auto room = [](const Limit& limit) {
    return limit.most - std::min(limit.used, limit.most);
  };
  const Limit* nearest = nullptr;
  for (const Limit& limit : process.facts.limits) {
    if (limit.resource != Resource::memory) continue;
    if (nearest == nullptr || room(limit) < room(*nearest)) nearest = &limit;
  }
  if (nearest == nullptr || bytes_per_second <= 0) return "";
  const double seconds =
      static_cast<double>(room(*nearest)) / static_cast<double>(bytes_per_second);
  if (seconds > 1e6) return "";
  return fmt::format(" At that rate, the {} that {} allows {} {} away.", size_words(nearest->most),
                     nearest->cgroup.empty() ? "ulimit -d" : nearest->cgroup,
                     process.exited ? "were last" : "are",
                     duration_words(Nanos(static_cast<int64_t>(seconds * 1e9))));
}

}  // namespace

void find_memory_growth(const Suspect& suspect, Findings& findings) {
  const std::vector<Usage>& usage = suspect.process.facts.usage;
  if (!grows_steadily(usage)) return;
  const Nanos span = usage.back().time - usage[0].time;
  const auto rate = static_cast<int64_t>(std::min(
      static_cast<double>(usage.back().memory - usage[0].memory) / in_seconds(span), 1e18));
  const std::string limit = limit_words(suspect.process, rate);
  // Under a limit, it may have been ended by that.
  if (suspect.came_and_went() && limit.empty()) return;
  Finding finding = suspect.finding(FindingKind::memory_growth, {});
  finding.text =
      fmt::format("Memory growth: {} grew steadily from {} to {} in {}, {} a second.",
                  process_words(suspect.process), size_words(usage[0].memory),
                  size_words(usage.back().memory), duration_words(span), size_words(rate));
  finding.facts = {{"from_bytes", static_cast<int64_t>(usage[0].memory)},
                   {"to_bytes", static_cast<int64_t>(usage.back().memory)},
                   {"bytes_per_second", rate}};
  finding.text += limit;
  add_fault_stacks(suspect, finding);
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
