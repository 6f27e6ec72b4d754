#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/detectors.h"
#include "analyze/findings/progress.h"

namespace hotstack {

CollectorWork collector_work(const Suspect& suspect) {
  const Profile& profile = suspect.profile;
  CollectorWork work;
  std::map<StackId, bool> known;
  for (const Thread* thread : suspect.threads) {
    uint64_t own = 0;
    for (const Run& run : thread->runs) {
      const auto [entry, added] = known.try_emplace(run.stack);
      if (added) {
        entry->second = std::ranges::any_of(profile.stacks.frames(run.stack), [&](FrameId id) {
          return profile.frames[id].role == FrameRole::collector;
        });
      }
      if (run.state != ThreadState::running) continue;
      work.running += run.count;
      own += entry->second ? run.count : 0;
    }
    work.collecting += own;
    if (own * 5 > thread->samples()) work.threads.push_back(thread);
  }
  return work;
}

void find_collecting(const Suspect& suspect, Findings& findings) {
  if (suspect.is_snapshot() || suspect.span() < std::chrono::seconds(2) || suspect.came_and_went())
    return;
  const CollectorWork work = collector_work(suspect);
  const double percent =
      percent_of(static_cast<double>(work.collecting), static_cast<double>(work.running));
  Nanos cpu{};
  for (const Thread* thread : work.threads) cpu += Effort(thread->runs).cpu;
  if (percent < 85 || cpu * 2 < suspect.span()) return;

  Finding finding = suspect.finding(FindingKind::gc, work.threads);
  finding.stuck = work.threads;
  finding.gist = "collects garbage back to back";
  finding.text = fmt::format(
      "Garbage collection: {} spent {:.0f}% of its running time collecting, as happens when the "
      "heap is "
      "full of objects that are still in use.",
      process_words(suspect.process), percent);
  finding.facts = {{"percent", percent}};
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
