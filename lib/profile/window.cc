#include "profile/window.h"

#include <algorithm>

namespace hotstack {
namespace {

void cut_run(Run& run, Nanos from) {
  if (run.start >= from || run.period <= Nanos(0)) return;
  const auto gone = std::min<int64_t>((from - run.start) / run.period, run.count - 1);
  const double kept = 1 - static_cast<double>(gone) / run.count;
  run.start += run.period * gone;
  run.count -= gone;
  run.cpu_time = std::chrono::duration_cast<Nanos>(run.cpu_time * kept);
  run.system_time = std::chrono::duration_cast<Nanos>(run.system_time * kept);
  run.page_faults = static_cast<uint32_t>(run.page_faults * kept);
}

}  // namespace

Profile profile_since(const Profile& profile, const Stats& then) {
  const Nanos from = then.duration;
  Profile part = profile;
  if (from == Nanos(0)) return part;
  part.drop_before(from);
  std::erase_if(part.threads, [](const Thread& thread) { return thread.runs.empty(); });
  const auto shift = [&](auto&... times) { ((times = std::max(times - from, Nanos(0))), ...); };
  for (Thread& thread : part.threads) {
    cut_run(thread.runs.front(), from);
    for (Run& run : thread.runs) shift(run.start);
    for (FaultSite& site : thread.fault_sites) shift(site.time);
  }
  for (Process& process : part.processes) {
    ProcessFacts& facts = process.facts;
    for (Usage& usage : facts.usage) shift(usage.time);
    for (Limit& limit : facts.limits) shift(limit.time);
    for (WaitObject& object : facts.objects) shift(object.since, object.until);
    for (MutexWait& wait : facts.mutex_waits) shift(wait.since);
    for (MutexHold& hold : facts.mutex_holds) shift(hold.time);
    for (PendingFork& fork : facts.forks) shift(fork.since, fork.until);
  }
  Stats& stats = part.stats;
  stats.started += from;
  stats.duration -= from;
  stats.ticks -= then.ticks;
  stats.missed_ticks -= then.missed_ticks;
  stats.spared_ticks -= then.spared_ticks;
  stats.stops -= then.stops;
  return part;
}

}  // namespace hotstack
