// How a ProfileBuilder takes in the hits of probes.
#include <algorithm>

#include "record/front/profile_builder.h"

namespace hotstack {

void ProfileBuilder::add(const message::ProbeSeen& seen) {
  if (seen.probe >= raw_.probes.size()) raw_.probes.resize(seen.probe + 1);
  Probe& probe = raw_.probes[seen.probe];
  probe.name = seen.name;
  probe.writes = seen.writes;
  if (!seen.module.empty()) probe.module = seen.module;
  probe.partial |= seen.partial;
  probe.on += seen.on;
  probe.off += seen.off;
  probe.hits += seen.lost;
  probe.lost += seen.lost;
  if (seen.lost == 0 || raw_.processes.empty()) return;
  // The kernel has counted them, and does not tell for which thread.
  const pid_t pid = raw_.processes[0].pid;
  count_hits(thread_of({.pid = pid, .ancestor = pid}), stack_of({.end = StackEnd::unknown}), {},
             seen.lost);
}

void ProfileBuilder::add(const message::Hit& hit) {
  constexpr size_t kMostTallies = 200000;
  Probe& probe = raw_.probes.at(hit.probe);
  const StackId stack = stack_of(hit.sample);
  ++probe.hits;
  if (hit.listed) probe.listed.push_back({hit.time, hit.pid, hit.tid, hit.thread, stack, hit.raw});
  if (!raw_.counts_hits()) return;
  count_hits(thread_of(hit), stack, hit.time, 1);
  const uint64_t size = hit_tallies_.size() < kMostTallies ? hit.size : 0;
  const auto [tally, fresh] =
      hit_tallies_.try_emplace({hit.probe, stack, size}, probe.tallies.size());
  if (fresh) probe.tallies.push_back({stack, size});
  ++probe.tallies[tally->second].count;
}

void ProfileBuilder::add(const message::HitValues& values) {
  std::vector<ProbeHit>& listed = raw_.probes.at(values.probe).listed;
  const auto hit = std::find_if(listed.rbegin(), listed.rend(), [&](const ProbeHit& one) {
    return one.time == values.time && one.tid == values.tid;
  });
  if (hit != listed.rend()) hit->frames = frames_with(values.places);
}

uint32_t ProfileBuilder::thread_of(const message::Hit& hit) {
  const auto [entry, fresh] = hit_threads_.try_emplace({hit.pid, hit.tid}, raw_.threads.size());
  if (fresh) {
    std::vector<Process>& all = raw_.processes;
    const auto latest = [&](pid_t pid) {
      return std::ranges::find(all.rbegin(), all.rend(), pid, &Process::pid);
    };
    if (latest(hit.pid) == all.rend()) {
      // A child that has only just been forked. It is described later, if it lives that long.
      Process child{.pid = hit.pid};
      if (const auto ancestor = latest(hit.ancestor); ancestor != all.rend()) {
        child.name = ancestor->name;
        child.executable = ancestor->executable;
        child.container = ancestor->container;
        child.host = ancestor->host;
      }
      inherited_processes_[hit.pid] = all.size();
      all.push_back(std::move(child));
      extras_.resize(all.size());
    }
    raw_.threads.push_back(
        {static_cast<uint32_t>(all.rend() - latest(hit.pid) - 1), hit.tid, hit.inner_tid});
    open_.resize(raw_.threads.size());
  }
  if (!hit.thread.empty()) raw_.threads[entry->second].name = hit.thread;
  return entry->second;
}

// A thread has one run for each stack, which starts at the first hit.
void ProfileBuilder::count_hits(uint32_t thread, StackId stack, Nanos time, uint64_t count) {
  std::vector<Run>& runs = raw_.threads[thread].runs;
  const auto added = static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
  const auto [entry, fresh] = hit_runs_.try_emplace({thread, stack});
  if (fresh || runs[entry->second].count > UINT32_MAX - added) {
    entry->second = runs.size();
    runs.push_back(
        {.start = runs.empty() ? time : std::max(time, runs.back().start), .stack = stack});
  }
  runs[entry->second].count += added;
}

}  // namespace hotstack
