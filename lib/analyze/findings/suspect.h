#pragma once

#include <optional>

#include "analyze/findings/finding.h"
#include "analyze/stacks/waits.h"
#include "analyze/words.h"

namespace hotstack {

// A process under analysis.
struct Suspect {
  const Profile& profile;
  Waits& waits;
  const Process& process;
  bool followed = false;  // it is no target, and `profile` has only the likes of it
  ThreadList threads;     // those with samples
  Nanos begin{};          // of its first sample
  Nanos end{};            // of its last
  Nanos family_span{};    // the longest span among its ancestors
  mutable std::optional<bool> delivers_results;  // once progress_of has worked that out

  Nanos span() const { return end - begin; }
  uint32_t index() const { return &process - profile.processes.data(); }
  // A dump stays one when it is merged with a recording: its samples have no period.
  bool is_snapshot() const {
    return profile.stats.rate == 0 ||
           (!threads.empty() && threads[0]->noun.empty() && threads[0]->runs[0].period == Nanos{});
  }
  // It was seen for too short a time to tell what lasts.
  bool is_brief() const {
    return is_snapshot() || (followed && span() < std::chrono::milliseconds(200));
  }
  // It did its part and ended, as a build's compilers do: that was no loop and no leak.
  bool came_and_went() const {
    return process.exited && !process.outcome.bad() && span() * 2 < family_span;
  }
  const Thread* thread(pid_t tid) const;
  // A finding about `about`, or with none about the whole process.
  Finding finding(FindingKind kind, const ThreadList& about) const;
};

enum class Whose : uint8_t { targets, followed, tasks };

// One for each process. Only those of `tasks` have the threads that stand for tasks.
std::vector<Suspect> suspects_of(const Profile& profile, Waits& waits, Whose whose);

}  // namespace hotstack
