#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyze/findings/detectors.h"
#include "analyze/findings/growth.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr double kLeastGrowth = 2 << 20;

struct Faults {
  pid_t tid = 0;
  StackId stack{};
  uint64_t count = 0;
};

// `nearby` is from the samples, each of which is charged with the faults since the one before.
enum class Witness { last_writes, faults, nearby };

std::vector<Faults> faults_by_place(const Suspect& suspect, Witness witness) {
  std::map<std::pair<pid_t, StackId>, uint64_t> by_stack;
  for (const Thread* thread : suspect.threads) {
    for (const GrowthSite& site : thread->growth_sites) {
      if (!site.syscall.empty() || witness != (site.kept ? Witness::last_writes : Witness::faults))
        continue;
      by_stack[{thread->tid, site.stack}] += site.kept ? 1 : site.faults;
    }
    for (const Run& run : thread->runs) {
      if (witness == Witness::nearby && run.page_faults > 0)
        by_stack[{thread->tid, run.stack}] += run.page_faults;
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
        known.try_emplace(user_place(suspect.profile, faults.stack), places.size());
    if (added) {
      places.push_back(faults);
    } else {
      places[entry->second].count += faults.count;
    }
  }
  std::ranges::stable_sort(places, std::greater(), &Faults::count);
  return places;
}

uint64_t total_of(const std::vector<Faults>& places) {
  uint64_t total = 0;
  for (const Faults& place : places) total += place.count;
  return total;
}

// Whether most new pages are touched as threads are made, though their number does not grow.
bool leaks_thread_stacks(const Suspect& suspect) {
  const std::vector<Usage>& usage = suspect.process.facts.usage;
  const std::vector<Faults> places = faults_by_place(suspect, Witness::faults);
  if (places.empty() || usage.back().threads > usage[0].threads + 4) return false;
  const Frame* entry = library_entry(suspect.profile, places[0].stack);
  return entry != nullptr && entry->function.find("pthread_create") != std::string::npos;
}

void add_fault_stacks(const Suspect& suspect, Finding& finding) {
  using enum Witness;
  constexpr uint64_t kFewestWrites = 3;
  Witness witness = last_writes;
  std::vector<Faults> places = faults_by_place(suspect, witness);
  if (total_of(places) < kFewestWrites) places = faults_by_place(suspect, witness = faults);
  if (places.empty()) places = faults_by_place(suspect, witness = nearby);
  if (places.empty()) return;
  const uint64_t total = total_of(places);
  for (const Faults& place : places) {
    if (finding.stacks.size() == 3 || (!finding.stacks.empty() && place.count * 10 < total)) break;
    if (std::ranges::count(finding.tids, place.tid) == 0) finding.tids.push_back(place.tid);
    const double percent = percent_of(static_cast<double>(place.count), static_cast<double>(total));
    finding.stacks.push_back(
        {fmt::format("{}{:.0f}% of the {}", witness == nearby ? "seen after " : "", percent,
                     witness == last_writes ? "memory that stays" : "page faults"),
         place.tid, place.stack});
  }
  const std::string who = thread_words(suspect.profile, {suspect.thread(places[0].tid)});
  std::string place = user_place(suspect.profile, places[0].stack);
  if (const Frame* frame = user_frame(suspect.profile, places[0].stack)) {
    const Frame* caller = telling_caller(suspect.profile, places[0].stack, *frame);
    if (caller != nullptr) place += " under " + frame_words(*caller);
  }
  if (place.empty() && witness == last_writes)
    place = usual_work_words(suspect.profile, *suspect.thread(places[0].tid));
  finding.text +=
      witness == last_writes ? fmt::format(" What stays is written most by {}{}.", who, place)
      : witness == faults
          ? fmt::format(" New pages are first touched by {}{}, which need not be what keeps them.",
                        who, place)
          : fmt::format(" Page faults came most from {}, but no perf event caught one.", who);
  finding.facts.push_back({"fault_stacks", witness == nearby ? "nearby" : "exact"});
}

Garbage garbage_of(const Suspect& suspect) {
  Garbage most = Garbage::none;
  for (const Thread* thread : suspect.threads) {
    for (const FrameId id : suspect.profile.stacks.frames(thread->runs.back().stack))
      most = std::max(most, suspect.profile.frames[id].garbage);
  }
  return most;
}

// A heap is let fill before it is collected. What leaks makes the collector work.
bool is_only_filling(const Suspect& suspect, const Growth& growth) {
  const Profile& profile = suspect.profile;
  const Garbage garbage = garbage_of(suspect);
  if (garbage == Garbage::none) return false;
  if (garbage == Garbage::some_mebibytes) {
    // A longer profile shows whether it goes on.
    constexpr uint64_t kUsualFill = 32 << 20;
    const std::vector<Usage>& usage = suspect.process.facts.usage;
    return growth.to < 2 * kUsualFill && growth.to - growth.from < kUsualFill &&
           (usage.back().cpu_time - usage[0].cpu_time) * 3 > growth.span;
  }
  constexpr uint64_t kYoungHeap = 16 << 20;
  const CollectorWork work = collector_work(suspect);
  // The collector may have been turned off until a limit is near.
  if (garbage == Garbage::as_much_again && growth.to > 3 * growth.from + kYoungHeap &&
      work.collecting > Nanos(0))
    return false;
  if (work.collecting * 100 >= suspect.span() && work.collecting * 20 >= work.running) return false;
  // Native code leaks beside such a heap, through malloc.
  const std::vector<Faults> places = faults_by_place(suspect, Witness::faults);
  if (places.empty() || library_entry(profile, places[0].stack) == nullptr) return true;
  const std::vector<FrameId> frames = profile.stacks.frames(places[0].stack);
  const auto caller = std::ranges::find_if(
      frames, [&](FrameId id) { return is_own_frame(profile, profile.frames[id]); });
  return caller == frames.end() || is_of_runtime(profile.frames[*caller].role) ||
         is_language(profile.frames[*caller].kind) ||
         profile.frames[*caller].kind == FrameKind::jit;
}

// The channel that the process waits to write to, if it has written next to none of `grown`.
const Channel* stalled_output(const Process& process, uint64_t grown) {
  const ProcessFacts& facts = process.facts;
  if ((facts.usage.back().io - facts.usage[0].io) * 100 > grown) return nullptr;
  for (const ChannelWait& wait : facts.census.waits) {
    for (const int fd : wait.writes) {
      const Channel* channel = facts.census.channel(fd);
      if (channel != nullptr && (!channel->far.peers.empty() || channel->unsent > 0))
        return channel;
    }
  }
  return nullptr;
}

// Its heap can be read, as far as the names of its libraries tell.
bool uses_malloc_of_glibc(const Suspect& suspect) {
  const auto loads = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(suspect.process.facts.setup.modules, [&](ModuleId id) {
      if (id == ModuleId::none) return false;
      const std::string_view file = base_name(suspect.profile.modules[id].path);
      return std::ranges::any_of(names, [&](auto name) { return file.starts_with(name); });
    });
  };
  return loads({"libc.so.6", "libc-2."}) &&
         !loads({"libjemalloc", "libtcmalloc", "libmimalloc", "libasan", "liblsan", "libtsan"});
}

}  // namespace

void find_memory_growth(const Suspect& suspect, Findings& findings) {
  const auto growth = steady_growth(
      suspect.process, [](const Usage& usage) { return usage.memory; }, kLeastGrowth);
  if (!growth) return find_mapping_growth(suspect, findings);
  const Channel* stalled = stalled_output(suspect.process, growth->to - growth->from);
  if (stalled == nullptr && is_only_filling(suspect, *growth)) return;
  const auto rate = static_cast<int64_t>(std::min(growth->per_second(), 1e18));
  const std::string limit =
      time_to_limit_words(suspect.process, Resource::memory, growth->per_second());
  // Under a limit, it may have been ended by that.
  if (limit.empty() && suspect.came_and_went()) return;

  Finding finding = suspect.finding(FindingKind::memory_growth, {});
  finding.text =
      fmt::format("Memory growth: {} grew steadily from {} to {} in {}, {} a second.",
                  process_words(suspect.process), size_words(growth->from), size_words(growth->to),
                  duration_words(growth->span), size_words(rate));
  finding.facts = {{"from_bytes", static_cast<int64_t>(growth->from)},
                   {"to_bytes", static_cast<int64_t>(growth->to)},
                   {"bytes_per_second", rate}};
  finding.text += limit;
  if (stalled != nullptr) {
    const std::vector<Peer>& peers = stalled->far.peers;
    finding.text += fmt::format(
        " What it has to write may be piling up, since {} takes none of it.",
        peers.empty() ? stalled->name : fmt::format("{} (pid {})", peers[0].name, peers[0].pid));
  }
  const bool of_threads = leaks_thread_stacks(suspect);
  if (of_threads)
    finding.text +=
        " It makes new stacks for threads all the time, as when those that end are neither joined "
        "nor detached.";
  add_fault_stacks(suspect, finding);
  if (!of_threads && !suspect.process.exited && uses_malloc_of_glibc(suspect) &&
      garbage_of(suspect) < Garbage::as_much_again) {
    finding.text += fmt::format(" `hotstack heap -d 10 {}` tells what grows, and what is leaked.",
                                suspect.process.pid);
  }
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
