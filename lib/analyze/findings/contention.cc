#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

constexpr size_t kFewestWaiters = 3;
constexpr double kShortestQueue = 1.5;  // threads waiting, on average

// Samples by stack, and the longest run that had each: a thread is also seen there as it wakes.
class StackVotes {
 public:
  void add(const Thread& thread, const Run& run) {
    Vote& vote = votes_.try_emplace(run.stack, Vote{&thread, &run}).first->second;
    if (run.count > vote.run->count) vote = {&thread, &run, vote.samples};
    vote.samples += run.count;
  }
  struct Vote {
    const Thread* thread;
    const Run* run;
    uint64_t samples = 0;
  };
  const Vote* winner() const {
    const auto best =
        std::ranges::max_element(votes_, {}, [](auto& v) { return v.second.samples; });
    return best == votes_.end() ? nullptr : &best->second;
  }

 private:
  std::map<StackId, Vote> votes_;
};

struct LockQueue {
  Nanos waited{};
  std::set<const Thread*> waiters;
  std::set<const Thread*> woken;  // those that ran after they had begun to wait
  StackVotes stacks;
};

std::map<uint64_t, LockQueue> lock_queues(const Suspect& suspect) {
  std::map<uint64_t, LockQueue> queues;
  for (const Thread* thread : suspect.threads) {
    std::vector<LockQueue*> joined;
    for (const Run& run : thread->runs) {
      if (run.cpu_time > Nanos(0)) {
        for (LockQueue* queue : joined) queue->woken.insert(thread);
        joined.clear();
      }
      const KernelCall& call = suspect.profile.calls[run.call];
      if (run.state != ThreadState::sleeping || call.syscall != "futex" ||
          suspect.waits.of(*thread, run).kind != WaitKind::lock) {
        continue;
      }
      LockQueue& queue = queues[call.arguments[0]];
      queue.waited += run.period * run.count;
      queue.waiters.insert(thread);
      queue.stacks.add(*thread, run);
      if (&run == &thread->runs.front() && run.start == suspect.begin && run.cpu_time > Nanos(0)) {
        queue.woken.insert(thread);
      }
      joined.push_back(&queue);
    }
  }
  return queues;
}

const Run* run_at(const Thread& thread, Nanos time) {
  const auto after = std::ranges::upper_bound(thread.runs, time, {}, &Run::start);
  return after == thread.runs.begin() || after[-1].end() < time ? nullptr : &after[-1];
}

StackVotes holder_stacks(const Suspect& suspect, uint64_t mutex, std::set<pid_t>& holders) {
  StackVotes stacks;
  std::set<const Run*> counted_runs;
  for (const MutexHold& hold : suspect.process.facts.mutex_holds) {
    const Thread* thread = hold.mutex == mutex ? suspect.thread(hold.tid) : nullptr;
    const Run* run = thread == nullptr ? nullptr : run_at(*thread, hold.time);
    if (run == nullptr || suspect.profile.calls[run->call].arguments[0] == mutex) continue;
    holders.insert(hold.tid);
    if (counted_runs.insert(run).second) stacks.add(*thread, *run);
  }
  return stacks;
}

// In a leader-follower pool one thread waits for work while it holds the lock, and the idle rest
// queue behind it.
bool is_idle_pool(const Suspect& suspect, const LockQueue& queue, const StackVotes::Vote* holder) {
  if (holder != nullptr) {
    const Wait& wait = suspect.waits.of(*holder->thread, *holder->run);
    // A brief read is often over before its descriptor is looked at, so any thread's counts.
    const KernelCall& call = suspect.profile.calls[holder->run->call];
    const auto is_data = [&](const WaitObject& object) {
      const bool has_peer = !SocketName::parse(object.name).remote.empty();
      return (&object == wait.object ||
              (object.syscall == call.syscall && object.argument == call.arguments[0])) &&
             (object.kind == ObjectKind::file || has_peer);
    };
    if (wait.kind == WaitKind::events || wait.reads) {
      return std::ranges::none_of(suspect.process.facts.objects, is_data);
    }
    return wait.kind == WaitKind::connection || wait.kind == WaitKind::condition ||
           wait.kind == WaitKind::signal;
  }
  Nanos running{};
  for (const Thread* thread : queue.waiters) {
    for (const Run& run : thread->runs) {
      if (run.state == ThreadState::running) running += run.period * run.count;
    }
  }
  return running < suspect.span() / 2;
}

}  // namespace

void find_contention(const Suspect& suspect, Findings& findings) {
  if (suspect.is_snapshot() || suspect.span() < std::chrono::milliseconds(400)) return;
  const Profile& profile = suspect.profile;
  for (const auto& [mutex, queue] : lock_queues(suspect)) {
    const double length = in_seconds(queue.waited) / in_seconds(suspect.span());
    if (queue.waiters.size() < kFewestWaiters || length < kShortestQueue) continue;
    std::set<pid_t> holders;
    const StackVotes holds = holder_stacks(suspect, mutex, holders);
    const StackVotes::Vote* holder = holds.winner();
    // A waiter is woken only by an unlock, though the same thread may take the lock again.
    const bool changes_hands = holders.size() >= 2 || queue.woken.size() >= 2;
    if (!changes_hands || is_idle_pool(suspect, queue, holder)) continue;

    const ThreadList waiters(queue.waiters.begin(), queue.waiters.end());
    const StackVotes::Vote& waiter = *queue.stacks.winner();
    Finding finding = suspect.finding(FindingKind::contention, waiters);
    finding.text = fmt::format("Contention: {} queue for {}{}, {:.1f} of them at a time.",
                               thread_words(profile, waiters),
                               lock_words(profile, suspect.process, *waiter.run, mutex),
                               user_place(profile, waiter.run->stack), length);
    finding.facts = {{"mutex", fmt::format("{:#x}", mutex)},
                     {"mean_waiters", percent_of(length, 100)},
                     {"holders", static_cast<int64_t>(holders.size())}};
    if (holder != nullptr) {
      const Wait& wait = suspect.waits.of(*holder->thread, *holder->run);
      const std::string place = user_place(profile, holder->run->stack);
      if (!place.empty()) {
        finding.text += fmt::format(" Its holder is most often{}{}.", place,
                                    wait.what.empty() ? "" : ", waiting " + wait.words());
      }
      finding.stacks.push_back({"holder", holder->thread->tid, holder->run->stack});
    }
    finding.stacks.push_back({"waiter", waiter.thread->tid, waiter.run->stack});
    findings.push_back(std::move(finding));
  }
}

}  // namespace hotstack
