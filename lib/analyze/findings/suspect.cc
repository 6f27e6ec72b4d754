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

}  // namespace hotstack
