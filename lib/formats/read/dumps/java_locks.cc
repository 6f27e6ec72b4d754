#include "formats/read/dumps/java_locks.h"

#include <utility>

namespace hotstack {

void JavaLocks::add(std::string_view verb, uint64_t lock) {
  const bool relocks = verb.starts_with("waiting to re-lock");
  if (relocks || verb == "waiting on") reading_.released = lock;
  if (relocks || verb == "waiting to lock" || verb == "blocked on" ||
      verb == "parking to wait for") {
    reading_.wanted = lock;
  }
  // No verb stands before the "ownable synchronizers" of jstack -l.
  if ((verb == "locked" || verb.empty()) && lock != reading_.released && lock != reading_.wanted) {
    reading_.held.push_back(lock);
  }
}

void JavaLocks::end_thread(size_t thread, bool timed) {
  if (threads_.contains(thread)) threads_.clear();
  reading_.timed = timed;
  threads_[thread] = std::exchange(reading_, {});
}

void JavaLocks::add_waits_to(Profile& profile) const {
  std::map<std::pair<uint32_t, uint64_t>, pid_t> owners;
  for (const auto& [index, locks] : threads_) {
    const Thread& thread = profile.threads[index];
    for (const uint64_t lock : locks.held) owners[{thread.process, lock}] = thread.tid;
  }
  for (const auto& [index, locks] : threads_) {
    Thread& thread = profile.threads[index];
    const auto owner = owners.find({thread.process, locks.wanted});
    if (locks.wanted == 0 || owner == owners.end() || owner->second == 0) continue;
    // HotSpot puts such a thread to sleep on a futex, which is where the analysis looks for locks.
    thread.runs.back().call = profile.calls.intern({"futex", {locks.wanted}});
    profile.processes[thread.process].facts.mutex_waits.push_back(
        {.tid = thread.tid, .mutex = locks.wanted, .owner = owner->second, .timed = locks.timed});
  }
}

}  // namespace hotstack
