#include "analyze/findings/suspect.h"

#include <algorithm>

namespace hotstack {

const Thread* Suspect::thread(pid_t tid) const {
  const auto found = std::ranges::find(threads, tid, &Thread::tid);
  return found == threads.end() ? nullptr : *found;
}

Finding Suspect::finding(FindingKind kind, const ThreadList& about) const {
  Finding made{.kind = kind, .pid = process.pid};
  made.processes = {index()};
  for (const Thread* member : about) made.tids.push_back(member->tid);
  return made;
}

std::vector<Suspect> suspects_of(const Profile& profile, Waits& waits, Whose whose) {
  std::vector<Suspect> suspects;
  suspects.reserve(profile.processes.size());
  for (const Process& process : profile.processes) {
    suspects.push_back({profile, waits, process, whose == Whose::followed});
  }
  for (const Thread& thread : profile.threads) {
    if (thread.runs.empty() || thread.noun.empty() == (whose == Whose::tasks)) continue;
    Suspect& suspect = suspects[thread.process];
    const Nanos begin = thread.runs.front().start;
    suspect.begin = suspect.threads.empty() ? begin : std::min(suspect.begin, begin);
    suspect.end = std::max(suspect.end, thread.runs.back().end());
    suspect.threads.push_back(&thread);
  }
  return suspects;
}

}  // namespace hotstack
