// Waits on a futex: for a lock, a condition or the end of a thread.
#include <fmt/format.h>
#include <linux/futex.h>

#include <algorithm>
#include <set>

#include "analyze/stacks/own_frames.h"
#include "analyze/waits/graph.h"
#include "analyze/words.h"
#include "os/parse.h"
#include "profile/task_threads.h"

namespace hotstack {
namespace {

constexpr const char* kHeldAtFork =
    ", which was probably held at the fork by a thread that only the parent has";

bool is_alone_after_fork(const Waiter& waiter, const WaitGraph& graph) {
  return waiter.suspect->process.facts.disposition.forked && waiter.thread->noun.empty() &&
         graph.of(*waiter.suspect).size() == 1;
}

// libstdc++ does not mark its futexes as private.
bool is_private(const Waiter& waiter) {
  const Frame* entry = library_entry(waiter.profile(), waiter.run->stack);
  return (waiter.call().arguments[1] & FUTEX_PRIVATE_FLAG) != 0 ||
         waiter.wait->what == kForFuture ||
         (entry != nullptr &&
          (entry->function == "__cxa_guard_acquire" ||
           ((waiter.wait->what == kAtBarrier || waiter.wait->what == kOnLatch) &&
            entry->function.starts_with("std::"))));
}

bool is_exiting(const Waiter& waiter) {
  const Profile& profile = waiter.profile();
  return std::ranges::any_of(profile.stacks.frames(waiter.run->stack), [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return frame.function == "exit" && is_system_frame(profile, frame);
  });
}

// A signal's handler has interrupted the C library, and has called it again.
bool reenters_library(const Waiter& waiter) {
  const Profile& profile = waiter.profile();
  const std::vector<FrameId> interrupted = interrupted_frames(profile, waiter.run->stack);
  return !interrupted.empty() && is_system_frame(profile, profile.frames[interrupted[0]]) &&
         is_inside_library(profile, waiter.run->stack);
}

void link_to_owner(Waiter& waiter, const MutexWait& mutex, const WaitGraph& graph) {
  WaitEdge& edge = waiter.edge;
  const Suspect& suspect = *waiter.suspect;
  edge.link = ", held by ";
  edge.owner_gone = mutex.owner_gone;
  Waiter* owner = mutex.owner_gone ? nullptr : graph.find(suspect, mutex.owner);
  if (owner == nullptr && !mutex.owner_gone) {
    // That of a process-shared mutex can be in another process.
    for (const Waiter& other : graph.waiters()) {
      if (other.thread->tid != mutex.owner || other.suspect->process.host != suspect.process.host)
        continue;
      owner = graph.find(*other.suspect, mutex.owner);
    }
  }
  if (owner != nullptr) {
    edge.threads = {owner};
  } else if (!mutex.owner_gone) {
    edge.remark = fmt::format(", held by thread {}", mutex.owner);
    return;
  } else {
    edge.remark =
        suspect.process.facts.disposition.forked
            ? fmt::format(", which thread {} held at the fork, and only the parent has that thread",
                          mutex.owner)
            : fmt::format(", whose owner, thread {}, is gone: it ended while it held the lock",
                          mutex.owner);
  }
  // All such waits of a process were in force at one moment, so a cycle needs no more time.
  const bool by_itself = owner == nullptr || owner == &waiter;
  edge.closed =
      !mutex.timed && (!by_itself || suspect.is_brief() || has_settled(suspect, edge.lasted));
}

// Those that wait for the lock, and have come through the very function in which others wait for
// it.
std::vector<Waiter*> further_than_others(std::span<Waiter* const> rivals) {
  std::set<std::string_view> takers;
  for (const Waiter* one : rivals) {
    if (const Frame* frame = user_frame(one->profile(), one->run->stack))
      takers.insert(frame->function);
  }
  std::vector<Waiter*> further;
  if (takers.size() < 2) return further;
  for (Waiter* one : rivals) {
    std::set<std::string_view> passed;
    for (const FrameId id : one->profile().stacks.frames(one->run->stack)) {
      const std::string& function = one->profile().frames[id].function;
      if (takers.contains(function)) passed.insert(function);
    }
    if (passed.size() > 1) further.push_back(one);
  }
  return further;
}

// The threads that show signs of holding the lock, if they are few.
std::vector<Waiter*> likely_holders(Waiter& waiter, const WaitGraph& graph) {
  constexpr size_t kMostLikely = 3;
  constexpr size_t kMostRivals = 128;
  const Suspect& suspect = *waiter.suspect;
  if (reenters_library(waiter)) return {&waiter};
  std::vector<Waiter*> others;
  std::vector<Waiter*> rivals;
  std::vector<Waiter*> again;  // those that wait for it, having used it further out on their stacks
  for (const LockMention& mention : suspect.process.facts.lock_mentions) {
    Waiter* one = mention.lock == waiter.edge.address ? graph.find(suspect, mention.tid) : nullptr;
    if (one == nullptr) continue;
    const MutexWait* mutex = suspect.waits.latest_mutex_wait(*one->thread);
    const bool wants_it =
        one->call().syscall == "futex" &&
        one->call().arguments[0] - (mutex != nullptr ? mutex->offset : 0) == mention.lock;
    (wants_it ? rivals : others).push_back(one);
    if (wants_it && mention.functions > 1) again.push_back(one);
  }
  // A thread at work may hold it by an address that only a register has.
  const auto is_at_work = [](const Waiter* one) {
    return one->run->state != ThreadState::sleeping || one->wait->kind == WaitKind::descriptor;
  };
  if (again.empty() && others.empty() && rivals.size() <= kMostRivals &&
      std::ranges::none_of(graph.of(suspect), is_at_work))
    again = further_than_others(rivals);
  // An idle worker's loop has as a rule used the lock too, and let go of it.
  const auto is_idle = [](const Waiter* one) {
    return one->wait->kind == WaitKind::condition || one->wait->kind == WaitKind::child;
  };
  if (!again.empty() || !std::ranges::all_of(others, is_idle)) std::erase_if(others, is_idle);
  std::vector<Waiter*>& likely = others.empty() ? again : others;
  return likely.size() <= kMostLikely ? likely : std::vector<Waiter*>();
}

// `reading` or `writing`; empty for other than a read-write lock.
std::string_view mode_of_lock(const Waiter& waiter) {
  const Profile& profile = waiter.profile();
  for (const FrameId id : profile.stacks.frames(waiter.run->stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_system_frame(profile, frame)) break;
    const std::string name = plain_name(frame.function);
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (has("rdlock") || has("RwLock::read")) return "reading";
    if (has("wrlock") || has("RwLock::write")) return "writing";
  }
  return "";
}

bool runs_once(const Waiter& waiter) {
  const Frame* entry = library_entry(waiter.profile(), waiter.run->stack);
  return entry != nullptr && entry->function.find("::Once") != std::string::npos;
}

void link_lock(Waiter& waiter, const WaitGraph& graph) {
  const Suspect& suspect = *waiter.suspect;
  const KernelCall& call = waiter.call();
  const MutexWait* mutex = suspect.waits.latest_mutex_wait(*waiter.thread);
  if (mutex != nullptr && mutex->mutex != call.arguments[0]) mutex = nullptr;
  WaitEdge& edge = waiter.edge;
  edge.thing = Awaiting::lock;
  edge.abnormal = true;
  edge.address = call.arguments[0] - (mutex != nullptr ? mutex->offset : 0);
  edge.lock = lock_words(suspect.profile, suspect.process, *waiter.run, edge.address);
  if (runs_once(waiter) && !edge.lock.starts_with(kInitializationOf) &&
      !edge.lock.starts_with("lock 0x"))
    edge.lock.insert(0, kInitializationOf);
  edge.what = "for " + edge.lock;
  if (is_inside_library(suspect.profile, waiter.run->stack)) {
    edge.what = fmt::format("inside {} {}",
                            library_entry(suspect.profile, waiter.run->stack)->function, edge.what);
  }
  if (const std::string_view mode = mode_of_lock(waiter); !mode.empty())
    edge.what = fmt::format("to take {} for {}", edge.lock, mode);
  const bool timed = call.arguments[3] != 0;
  edge.lasted = timed ? waiter.stayed : waiter.unwoken;
  if (mutex != nullptr) edge.lasted = std::max(edge.lasted, suspect.end - mutex->since);
  if (mutex != nullptr && mutex->readers == 0) return link_to_owner(waiter, *mutex, graph);

  edge.inferred = true;
  edge.threads = likely_holders(waiter, graph);
  edge.held_for_reading = mutex != nullptr;
  edge.left_by_fork = mutex == nullptr && is_alone_after_fork(waiter, graph);
  edge.link = mutex != nullptr ? ", probably held for reading by " : ", probably held by ";
  edge.remark = mutex != nullptr
                    ? fmt::format(", which is held for reading {}",
                                  mutex->readers == 1 ? "once" : counted(mutex->readers, "time"))
                : edge.left_by_fork ? kHeldAtFork
                                    : ", whose holder is not known";
  if (edge.threads.empty() || (mutex != nullptr && edge.threads.size() < mutex->readers)) {
    edge.processes = {&suspect};
  }
  edge.closed = !timed && is_private(waiter) && has_settled(suspect, edge.lasted);
}

void link_join(Waiter& waiter, const WaitGraph& graph) {
  WaitEdge& edge = waiter.edge;
  Waiter* joined =
      graph.find(*waiter.suspect, parse_integer<pid_t>(waiter.wait->which).value_or(0));
  if (joined == nullptr) return;
  edge = {
      .thing = Awaiting::thread_end, .what = "for the end", .link = " of ", .threads = {joined}};
  edge.lasted = waiter.unwoken;
  edge.abnormal = is_exiting(waiter);
  if (edge.abnormal) edge.what = "inside exit for the end";
  edge.closed = waiter.call().arguments[3] == 0 && has_settled(*waiter.suspect, edge.lasted);
}

void link_condition(Waiter& waiter, const WaitGraph& graph) {
  const Suspect& suspect = *waiter.suspect;
  const KernelCall& call = waiter.call();
  WaitEdge& edge = waiter.edge;
  edge = {.thing = Awaiting::condition, .what = waiter.wait->words(), .processes = {&suspect}};
  edge.lasted = waiter.unwoken;
  edge.abnormal = is_exiting(waiter);
  edge.what = edge.abnormal ? "inside exit " + edge.what : edge.what + library_call_words(waiter);
  const RuntimeWait* told = waiter.wait->told;
  const bool borrows = waits_for_loan(waiter);
  edge.owed = (told != nullptr && told->owed) || borrows || waits_for_room(waiter);
  if (edge.owed && told == nullptr) edge.remark = ", for room in a queue";
  if (told == nullptr && takes_semaphore_as_lock(waiter)) edge.owed = true;
  if (borrows) edge.remark = ", for something from a pool that has none left";
  if (!edge.owed && has_word(edge.what, "future") && is_in_callback(waiter))
    edge.remark = ", inside a callback of its event loop";
  const DescriptorCensus& census = suspect.process.facts.census;
  const auto may_post = [&](const Waiter* one) {
    return one != &waiter && (is_in_program(*one) || one->wait->kind != WaitKind::condition);
  };
  if (told == nullptr && !is_private(waiter) && call.arguments[3] == 0 && census.zombies > 0 &&
      census.live_children == 0 && std::ranges::none_of(graph.of(suspect), may_post)) {
    edge.remark =
        ", which is made to be shared with other processes, and its children have all ended";
    edge.abnormal |= !suspect.process.facts.disposition.forked && shares_with_children(waiter);
  }
  // A signal's handler may post a semaphore. That is how some programs wait to be told to end.
  const Disposition& disposition = suspect.process.facts.disposition;
  const bool by_signal = waiter.wait->what != kOnCondition && waiter.wait->what != kAtBarrier &&
                         !has_word(waiter.wait->what, "future") && waiter.wait->what != kOnLatch &&
                         !(disposition.forked && waiter.wait->what == kOnFutex) &&
                         (disposition.catches_others ||
                          (disposition.catches_interrupt && graph.of(suspect).size() == 1 &&
                           !has_word(waiter.wait->what, "queue barrier")));
  // Though it is not safe, a handler may also wake the one thread that waits to shut down.
  const auto kind = [](const Waiter* one) { return one->wait->kind; };
  const bool awaits_shutdown =
      disposition.catches_others && !disposition.forked && !edge.abnormal &&
      !suspect.is_snapshot() && graph.of(suspect).size() <= 16 &&
      std::ranges::count(graph.of(suspect), WaitKind::condition, kind) == 1;
  if (is_alone_after_fork(waiter, graph) && call.arguments[3] == 0 && is_private(waiter) &&
      !by_signal) {
    edge.left_by_fork = true;
    edge.remark = ", though after its fork it has no other thread";
  }
  edge.closed = call.arguments[3] == 0 && is_private(waiter) && !by_signal && !awaits_shutdown &&
                has_settled(suspect, edge.lasted);
}

// Its holder was read at another moment, so only a wait that lasts counts.
void link_shared_lock(Waiter& waiter, const std::string& key, const WaitGraph& graph) {
  const Process& own = waiter.suspect->process;
  WaitEdge& edge = waiter.edge;
  for (const Waiter& other : graph.waiters()) {
    const Process& process = other.suspect->process;
    const SharedLock held{key, static_cast<uint64_t>(other.thread->tid)};
    if (process.host == own.host && process.executable == own.executable &&
        std::ranges::count(process.facts.roll.shared_locks, held) > 0) {
      edge.threads.push_back(graph.find(*other.suspect, other.thread->tid));
    }
  }
  edge.remark = ", which another process holds, or held when it ended";
  edge.inferred = edge.threads.size() != 1;
  edge.closed =
      !edge.inferred && !waiter.wait->told->timed && has_settled(*waiter.suspect, edge.lasted);
}

void link_as_told(Waiter& waiter, const WaitGraph& graph) {
  const Suspect& suspect = *waiter.suspect;
  const Wait& wait = *waiter.wait;
  const RuntimeWait& told = *wait.told;
  WaitEdge& edge = waiter.edge;
  if (told.kind == Awaited::lock) {
    const std::string name = lock_as_told(told, suspect.process);
    edge = {.thing = Awaiting::lock,
            .what = "for " + name,
            .link = told.inferred ? ", probably held by " : ", held by ",
            .remark = ", whose holder is not known",
            .inferred = told.inferred || told.holders.empty(),
            .abnormal = true,
            .address = told.address,
            .lock = name};
  } else if (told.kind == Awaited::condition) {
    edge = {.thing = Awaiting::condition,
            .what = wait.what,
            .link = told.inferred ? ", probably left to " : ", left to ",
            .inferred = told.inferred};
  } else {
    edge = {.thing = Awaiting::thread_end,
            .what = told.what.empty() ? "for the end" : told.what + " for the end",
            .link = " of ",
            .remark = " of another " + noun_of(*waiter.thread)};
  }
  edge.lasted = wait.restless ? std::min(waiter.stayed, suspect.end - wait.since) : waiter.unwoken;
  // One that gets through and comes back is at the same place at each roll call.
  if (told.kind == Awaited::condition && !told.timed && waiter.thread->noun.empty())
    edge.lasted = waiter.unwoken;
  edge.owed = told.owed && (waiter.thread->noun.empty() || is_in_program(waiter));
  if (told.kind == Awaited::lock && told.shared_as.empty() && is_alone_after_fork(waiter, graph))
    edge.remark = kHeldAtFork;
  if (!told.other_holder.empty()) {
    edge.remark = edge.link + told.other_holder;
    edge.inferred = false;
  }
  if (told.holders.empty() && !told.shared_as.empty())
    return link_shared_lock(waiter, told.shared_as, graph);
  for (const uint64_t id : told.holders) {
    if (Waiter* holder = graph.find(suspect, task_tid(id))) edge.threads.push_back(holder);
  }
  // Waits that were all in force at one moment need no more time.
  const bool is_sure = !wait.restless && !edge.inferred && edge.threads != std::vector{&waiter};
  const bool is_all_known = suspect.is_brief() && (!wait.restless || waiter.thread->noun.empty());
  edge.closed =
      !told.timed && !edge.threads.empty() && edge.threads.size() == told.holders.size() &&
      (is_sure || is_all_known || (!suspect.is_brief() && has_settled(suspect, edge.lasted)));
}

}  // namespace

void link_within_process(Waiter& waiter, const WaitGraph& graph) {
  const RuntimeWait* told = waiter.wait->told;
  if (told != nullptr &&
      (told->kind == Awaited::lock || told->kind == Awaited::end || !told->holders.empty() ||
       !told->other_holder.empty() || (told->owed && !waiter.thread->noun.empty()))) {
    return link_as_told(waiter, graph);
  }
  if (waiter.run->state == ThreadState::running || waits_for_child(waiter)) return;
  if (waiter.call().syscall != "futex") {
    if (told == nullptr || !waiter.thread->noun.empty() || !waits_for_room(waiter)) return;
    link_as_told(waiter, graph);
    waiter.edge.owed = true;
    return;
  }
  if (waiter.wait->kind == WaitKind::lock) link_lock(waiter, graph);
  if (waiter.wait->kind == WaitKind::child) link_join(waiter, graph);
  if (waiter.wait->kind == WaitKind::condition) link_condition(waiter, graph);
}

bool has_settled(const Suspect& suspect, Nanos lasted) {
  if (suspect.is_brief()) return suspect.process.facts.disposition.asleep;
  return lasted >= std::min<Nanos>(std::chrono::seconds(1), suspect.span() / 2);
}

}  // namespace hotstack
