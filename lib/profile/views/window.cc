#include "profile/views/window.h"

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
  run.io_calls = static_cast<uint32_t>(run.io_calls * kept);
  run.bytes_read = static_cast<uint64_t>(static_cast<double>(run.bytes_read) * kept);
  run.bytes_written = static_cast<uint64_t>(static_cast<double>(run.bytes_written) * kept);
}

void start_at(Nanos from, std::vector<Process>& processes, std::vector<Thread>& threads) {
  std::erase_if(threads, [](const Thread& thread) { return thread.runs.empty(); });
  const auto shift = [&](auto&... times) { ((times = std::max(times - from, Nanos(0))), ...); };
  for (Thread& thread : threads) {
    cut_run(thread.runs.front(), from);
    for (Run& run : thread.runs) shift(run.start);
    if (thread.last_ran) shift(*thread.last_ran);
    for (GrowthSite& site : thread.growth_sites) shift(site.time);
  }
  for (Process& process : processes) {
    ProcessFacts& facts = process.facts;
    for (Usage& usage : facts.usage) shift(usage.time);
    for (Limit& limit : facts.limits) shift(limit.time);
    for (WaitObject& object : facts.objects) shift(object.since, object.until);
    for (MutexWait& wait : facts.mutex_waits) shift(wait.since);
    for (ThreadWait& wait : facts.roll.waits) shift(wait.since);
    for (TaskGroup& group : facts.roll.tasks) shift(group.since);
    for (TaskCount& count : facts.roll.counts) shift(count.time);
    for (MutexHold& hold : facts.mutex_holds) shift(hold.time);
    for (PendingFork& fork : facts.forks) shift(fork.since, fork.until);
    for (CallTally& tally : facts.calls) {
      if (tally.since < from && tally.until > tally.since) {
        tally.count = static_cast<uint32_t>(tally.count * in_seconds(tally.until - from) /
                                            in_seconds(tally.until - tally.since));
      }
      shift(tally.since, tally.until);
    }
  }
}

}  // namespace

Profile profile_since(const Profile& profile, const Stats& then) {
  const Nanos from = then.duration;
  Profile part = profile;
  if (from == Nanos(0)) return part;
  part.drop_before(from);
  start_at(from, part.processes, part.threads);
  start_at(from, part.followed.processes, part.followed.threads);
  for (Probe& probe : part.probes) {
    for (ProbeHit& hit : probe.listed) hit.time -= from;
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
