#include "profile/profile.h"

namespace hotstack {

uint64_t Profile::samples() const {
  uint64_t total = 0;
  for (const Thread& thread : threads) total += thread.samples();
  return total;
}

bool Profile::has_stacks() const {
  for (const Thread& thread : threads) {
    for (const Run& run : thread.runs) {
      if (stacks[run.stack].leaf != StackTable::NodeId::none) return true;
    }
  }
  return false;
}

void Profile::drop_before(Nanos time) {
  const auto drop = [&](auto& sampled) {
    for (Process& process : sampled.processes) process.facts.drop_before(time);
    for (Thread& thread : sampled.threads) {
      std::erase_if(thread.runs, [&](const Run& run) { return run.end() <= time; });
      std::erase_if(thread.growth_sites, [&](const GrowthSite& site) { return site.time < time; });
    }
  };
  drop(*this);
  drop(followed);
  for (Probe& probe : probes)
    std::erase_if(probe.listed, [&](const ProbeHit& hit) { return hit.time < time; });
}

}  // namespace hotstack
