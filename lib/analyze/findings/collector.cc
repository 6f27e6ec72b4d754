#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

std::string reason_to_collect(const Suspect& suspect) {
  constexpr std::string_view kRequests[] = {"java.lang.Runtime.gc", "runtime.GC"};
  const Profile& profile = suspect.profile;
  std::map<StackId, bool> known;
  for (const Thread* thread : suspect.threads) {
    Nanos asking{};
    for (const Run& run : thread->runs) {
      const auto [entry, added] = known.try_emplace(run.stack);
      if (added) {
        entry->second = std::ranges::any_of(profile.stacks.frames(run.stack), [&](FrameId id) {
          return std::ranges::count(kRequests, profile.frames[id].function) > 0;
        });
      }
      asking += entry->second ? run.end() - run.start : Nanos{};
      if (asking * 2 < suspect.span()) continue;
      return fmt::format("since {}{} asks for that", thread_words(profile, {thread}),
                         user_place(profile, run.stack));
    }
  }
  return "as happens when the heap is full of objects that are still in use";
}

}  // namespace

CollectorWork collector_work(const Suspect& suspect) {
  const Profile& profile = suspect.profile;
  CollectorWork work;
  std::map<StackId, bool> known;
  for (const Thread* thread : suspect.threads) {
    Nanos own{};
    Nanos runnable{};
    Nanos other{};
    Nanos unplaced{};  // used before a wait, by code that no sample saw
    for (const Run& run : thread->runs) {
      const auto [entry, added] = known.try_emplace(run.stack);
      if (added) entry->second = is_collecting(profile, run.stack);
      const bool waits =
          run.state != ThreadState::running || profile.calls[run.call].syscall == "futex";
      Nanos& outside = waits ? unplaced : other;
      (entry->second ? own : outside) += run.cpu_time;
      if (entry->second && run.state == ThreadState::running) runnable += run.end() - run.start;
    }
    // A helper that works in short bursts is mostly found at rest.
    work.running += own + other + unplaced;
    work.collecting += own + (own > 4 * other ? unplaced : Nanos{});
    work.wanted += std::max(own, runnable);
    if (std::max(own, runnable) * 5 > suspect.span()) work.threads.push_back(thread);
  }
  return work;
}

void find_collecting(const Suspect& suspect, Findings& findings) {
  // The samples of a profile of 2 s span a little less.
  constexpr Nanos kShortestSpan = std::chrono::milliseconds(1800);
  if (suspect.is_snapshot() || suspect.span() < kShortestSpan || suspect.came_and_went()) return;
  const CollectorWork work = collector_work(suspect);
  const double percent = percent_of(in_seconds(work.collecting), in_seconds(work.running));
  if (percent < 80 || work.wanted * 2 < suspect.span()) return;

  Finding finding = suspect.finding(FindingKind::gc, work.threads);
  finding.stuck = work.threads;
  finding.gist = "collects garbage back to back";
  finding.text = fmt::format("Garbage collection: {} spent {:.0f}% of its CPU time collecting, {}.",
                             process_words(suspect.process), percent, reason_to_collect(suspect));
  finding.facts = {{"percent", percent}};
  if (const HeapUse& heap = suspect.process.facts.roll.heap; heap.used > 0) {
    finding.text += fmt::format(" The heap holds {}{}.", size_words(heap.used),
                                heap.most > 0 ? " of at most " + size_words(heap.most) : "");
    finding.facts.push_back({"heap_bytes", static_cast<int64_t>(heap.used)});
    if (heap.most > 0)
      finding.facts.push_back({"heap_limit_bytes", static_cast<int64_t>(heap.most)});
  }
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
