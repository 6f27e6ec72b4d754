#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

// A thread that waits for a mutex without a timeout.
struct Blocked {
  const Suspect* suspect = nullptr;
  const Thread* thread = nullptr;
  const MutexWait* wait = nullptr;
  Blocked* owner = nullptr;       // if that is blocked too
  const Blocked* root = nullptr;  // where following the owners ends, or first comes round

  StackId stack() const { return thread->runs.back().stack; }
  std::string words() const { return thread_words(suspect->profile, {thread}); }
  std::string place() const { return own_place(suspect->profile, stack()); }
};
using BlockedThreads = std::map<std::pair<pid_t, const Suspect*>, Blocked>;

BlockedThreads blocked_threads(const std::vector<Suspect>& suspects) {
  BlockedThreads blocked;
  for (const Suspect& suspect : suspects) {
    std::map<pid_t, const MutexWait*> waits;
    for (const MutexWait& wait : suspect.process.facts.mutex_waits) waits[wait.tid] = &wait;
    for (const Thread* thread : suspect.threads) {
      const auto found = waits.find(thread->tid);
      if (found == waits.end() || found->second->timed) continue;
      // The stack must agree: other things wait on futexes whose memory may look like a mutex.
      const Run& run = thread->runs.back();
      if (suspect.profile.calls[run.call].arguments[0] != found->second->mutex ||
          suspect.waits.of(*thread, run).kind != WaitKind::lock) {
        continue;
      }
      blocked[{thread->tid, &suspect}] = {&suspect, thread, found->second};
    }
  }
  for (auto& [key, waiter] : blocked) {
    if (waiter.wait->owner_gone) continue;
    // The owner of a process-shared mutex can be in another process.
    for (auto it = blocked.lower_bound({waiter.wait->owner, nullptr});
         it != blocked.end() && it->first.first == waiter.wait->owner; ++it) {
      const Process& process = it->second.suspect->process;
      const Process& own = waiter.suspect->process;
      if (&process == &own ||
          (waiter.owner == nullptr && process.host == own.host && process.pid != own.pid)) {
        waiter.owner = &it->second;
      }
    }
  }
  return blocked;
}

void find_roots(BlockedThreads& blocked) {
  for (auto& [key, start] : blocked) {
    std::vector<Blocked*> path;
    Blocked* at = &start;
    for (; at->root == nullptr; at = at->owner == nullptr ? at : at->owner) {
      at->root = at;
      path.push_back(at);
    }
    const Blocked* root = at->root;
    for (Blocked* member : path) member->root = root;
  }
}

// A mutex that is used as a semaphore is unlocked by another thread than its owner, so short of a
// cycle only a wait that lasts is trouble.
bool has_lasted(const Blocked& waiter) {
  const Suspect& suspect = *waiter.suspect;
  return suspect.is_snapshot() || suspect.end - waiter.wait->since >=
                                      std::min<Nanos>(std::chrono::seconds(1), suspect.span() / 2);
}

std::string cycle_words(const std::vector<const Blocked*>& cycle) {
  constexpr size_t kMostTold = 4;
  std::string text;
  for (size_t i = 0; i < std::min(cycle.size(), kMostTold); ++i) {
    const Blocked& before = *cycle[(i + cycle.size() - 1) % cycle.size()];
    text += fmt::format("{}{} holds mutex {:#x} and waits for {:#x}{}", i == 0 ? "" : "; ",
                        cycle[i]->words(), before.wait->mutex, cycle[i]->wait->mutex,
                        cycle[i]->place());
  }
  if (cycle.size() > kMostTold) text += fmt::format("; and so on round {} threads", cycle.size());
  return text;
}

Finding deadlock_finding(const Blocked& root, size_t stuck) {
  std::vector<const Blocked*> members = {&root};
  while (root.owner != nullptr && members.back()->owner != &root) {
    members.push_back(members.back()->owner);
  }
  Finding finding{.kind = FindingKind::deadlock,
                  .pid = root.suspect->process.pid,
                  .processes = {root.suspect->index()}};
  std::string mutexes;
  const Blocked* before = members.back();
  for (const Blocked* member : members) {
    finding.tids.push_back(member->thread->tid);
    mutexes += fmt::format("{}{:#x}", mutexes.empty() ? "" : " ", member->wait->mutex);
    std::string role = before == member ? "" : fmt::format("holds {:#x} and ", before->wait->mutex);
    role += fmt::format("waits for {:#x}, held by {}", member->wait->mutex, member->wait->owner);
    finding.stacks.push_back({role, member->thread->tid, member->stack()});
    before = member;
  }
  const std::string opening =
      fmt::format("{} waits{} for mutex {:#x}", root.words(), root.place(), root.wait->mutex);
  std::string cause = "cycle";
  const auto lends_its_id = [&](const PendingFork& fork) {
    return fork.wait == ForkWait::vfork && fork.child == finding.pid &&
           fork.parent_tid == root.wait->owner;
  };
  if (std::ranges::any_of(root.suspect->process.facts.forks, lends_its_id)) {
    cause = "self";
    finding.text = opening + ", which it holds itself, or its parent did at the vfork";
  } else if (root.wait->owner_gone) {
    cause = "dead-owner";
    finding.text = fmt::format(
        "{}, whose owner, thread {}, is gone: it ended while it held the mutex, or held it in the "
        "parent at a fork",
        opening, root.wait->owner);
  } else if (members.size() == 1) {
    cause = "self";
    finding.text = opening + ", which it holds itself";
  } else {
    finding.text = cycle_words(members);
  }
  finding.text = members.size() > 1 || root.suspect->span() >= std::chrono::milliseconds(900)
                     ? "Deadlock: " + finding.text + "."
                     : "Possible deadlock: " + finding.text +
                           ". Another thread could still unlock it; a longer profile tells.";
  const size_t behind = stuck - members.size();
  if (behind > 0) {
    finding.text += fmt::format(" {} stuck behind {}.",
                                counted(behind, "more thread") + (behind == 1 ? " is" : " are"),
                                members.size() == 1 ? "it" : "them");
  }
  finding.facts = {
      {"cause", cause}, {"mutexes", mutexes}, {"threads_behind", static_cast<int64_t>(behind)}};
  return finding;
}

}  // namespace

void find_deadlocks(const std::vector<Suspect>& suspects, Findings& findings) {
  BlockedThreads blocked = blocked_threads(suspects);
  find_roots(blocked);
  // All who wait for one ownerless mutex are one finding, about the first of them.
  std::map<std::pair<const Suspect*, uint64_t>, const Blocked*> first_waiters;
  std::map<const Blocked*, size_t> stuck;
  for (const auto& [key, waiter] : blocked) {
    const Blocked* root = waiter.root;
    if (root->wait->owner_gone) {
      if (!has_lasted(*root)) continue;
      root = first_waiters.try_emplace({root->suspect, root->wait->mutex}, root).first->second;
    } else if (root->owner == nullptr || (root->owner == root && !has_lasted(*root))) {
      continue;
    }
    ++stuck[root];
  }
  for (const auto& [key, waiter] : blocked) {
    if (stuck.contains(&waiter)) findings.push_back(deadlock_finding(waiter, stuck[&waiter]));
  }
}

}  // namespace hotstack
