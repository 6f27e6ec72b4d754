#include "runtimes/python/thread_waits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtimes/python/frame_contents.h"
#include "runtimes/python/shared_locks.h"

namespace hotstack::python {
namespace {

constexpr std::string_view kThreadingFile = "/threading.py";
constexpr std::string_view kPlainLockType = "_thread.lock";
constexpr std::string_view kRLockType = "_thread.RLock";
constexpr std::string_view kSimpleQueueType = "_queue.SimpleQueue";
constexpr size_t kCallsOfWaiter = 6;
constexpr size_t kCallsOfHolder = 1024;

std::vector<uint64_t> thread_behind(Objects& objects, const StatesByThread& states,
                                    Address thread) {
  const auto ident = objects.integer(objects.attribute(thread, "_ident"));
  if (!ident) return {};
  std::vector<uint64_t> found = thread_with(objects, states, &State::ident, {*ident});
  // An ident is soon used again.
  const auto tid = objects.integer(objects.attribute(thread, "_native_id"));
  if (!found.empty() && found.front() != tid) found.clear();
  return found;
}

bool is_lock_or_queue(Objects& objects, Address object) {
  return objects.is_a(object, kPlainLockType) || objects.is_a(object, kRLockType) ||
         objects.is_a(object, kSimpleQueueType) || objects.is_a(object, kSemLockType);
}

// Each of these objects begins with what one sleeps on. Null if the futex belongs to none.
Address object_of_futex(Objects& objects, const Call& innermost, Address futex) {
  // A PyMutex has no futex. The sleeper has one on its stack, after the mutex's address.
  if (objects.layout.minor >= 13) {
    const Address object = objects.pointer(futex - 8) - objects.layout.object_body();
    if (is_lock_or_queue(objects, object)) return object;
  }
  // A pointer to a semaphore. The object, or a method of it, is an operand of the call.
  for (const Address operand : operands_of(objects, innermost)) {
    for (const Address object : {operand, objects.member(operand, 1)}) {
      if (objects.member(object, 0) == futex && is_lock_or_queue(objects, object)) return object;
    }
  }
  return {};
}

// Whether `call` sleeps on `lock` until another thread has imported a module.
bool is_import_lock(Objects& objects, const Call& call, Address lock) {
  const Address self = self_of(objects, call);
  return objects.type_name(self) == "_ModuleLock" && objects.attribute(self, "wakeup") == lock;
}

// `caller` has called Condition.wait.
std::string_view purpose_of_condition(Objects& objects, const Call& caller) {
  struct Purpose {
    std::string_view file, function, words;
  };
  constexpr std::array<Purpose, 8> kPurposes{{
      {"/queue.py", "get", "to take from a Queue"},
      {"/queue.py", "put", "to put into a full Queue"},
      {"/queue.py", "join", "for the last task_done of a Queue"},
      {kThreadingFile, "wait", "for an Event"},
      {kThreadingFile, "acquire", "for a Semaphore"},
      {"/futures/_base.py", "result", "for a Future"},
      {"/futures/_base.py", "exception", "for a Future"},
      {kThreadingFile, "_wait", "at a Barrier"},
  }};
  for (const Purpose& purpose : kPurposes) {
    if (is_call_of(objects, caller, purpose.file, purpose.function)) return purpose.words;
  }
  return "on a Condition";
}

RuntimeWait wait_on_condition(Objects& objects, std::span<const Call> calls) {
  std::span<const Call> callers = calls.subspan(1);
  if (callers.size() > 1 && is_call_of(objects, callers.front(), kThreadingFile, "wait_for")) {
    callers = callers.subspan(1);
  }
  return {.kind = Awaited::condition,
          .what = std::string(purpose_of_condition(objects, callers.front())),
          .address = self_of(objects, calls.front()).value};
}

}  // namespace

std::optional<RuntimeWait> ThreadWaits::wait_of(Objects& objects, const StatesByThread& states,
                                                pid_t tid, const KernelCall& call) {
  const auto own = states.find(tid);
  if (own == states.end() || own->second.empty()) return std::nullopt;
  const Address futex{call.arguments[0]};
  for (const State& state : own->second) {
    if (futex - state.gil >= kGilSize) continue;
    if (!AddressRange{state.gil + kGilCondition, state.gil + kGilMutex}.contains(futex)) {
      return std::nullopt;
    }
    return wait_for_gil(objects, states, state);
  }

  const std::vector<Call> calls = calls_now(objects, own->second, kCallsOfWaiter);
  if (calls.empty()) return std::nullopt;
  const auto is_in = [&](std::string_view function) {
    return is_call_of(objects, calls.front(), kThreadingFile, function);
  };
  const Address object = object_of_futex(objects, calls.front(), futex);
  const bool on_plain_lock = objects.is_a(object, kPlainLockType);
  // Before 3.13, one waits for a thread's end on a lock that the thread holds.
  const bool may_join = objects.layout.minor >= 13 ? object == Address{} : on_plain_lock;

  RuntimeWait wait;
  if (may_join && (is_in("join") || is_in("_wait_for_tstate_lock"))) {
    const Address thread = self_of(objects, calls.front());
    wait = {.kind = Awaited::end,
            .address = thread.value,
            .holders = thread_behind(objects, states, thread)};
  } else if (may_join && is_in("_shutdown")) {
    wait = wait_at_exit(objects, states, own->second.back());
  } else if (object == Address{}) {
    return std::nullopt;
  } else if (objects.is_a(object, kSemLockType)) {
    auto shared = wait_for_shared_lock(objects, states, calls, object);
    if (!shared) return std::nullopt;
    wait = std::move(*shared);
  } else if (objects.is_a(object, kSimpleQueueType)) {
    wait = {.kind = Awaited::condition, .what = "to take from a Queue", .address = object.value};
  } else if (on_plain_lock && is_in("wait") && calls.size() > 1) {
    wait = wait_on_condition(objects, calls);
  } else if (is_import_lock(objects, calls.front(), object)) {
    const Address lock = self_of(objects, calls.front());
    const Address owner{objects.integer(objects.attribute(lock, "owner")).value_or(0)};
    wait = {.kind = Awaited::lock,
            .what = fmt::format("the import lock of a module ({:#x})", lock.value),
            .address = lock.value,
            .holders = thread_with(objects, states, &State::ident, owner)};
  } else {
    wait = wait_for_lock(objects, states, calls, object);
  }
  if (wait.kind == Awaited::end && wait.holders.empty()) return std::nullopt;
  wait.timed = call.arguments[3] != 0;
  return wait;
}

std::optional<RuntimeWait> ThreadWaits::wait_for_gil(Objects& objects, const StatesByThread& states,
                                                     const State& waiter) {
  // A GIL that goes round keeps nobody waiting for long, though each reading may look the same.
  const auto switches = objects.number<uint64_t>(waiter.gil + kGilSwitches);
  uint64_t& before = gil_switches_.try_emplace(waiter.tid, switches).first->second;
  if (std::exchange(before, switches) != switches) return std::nullopt;

  const Address holder = objects.pointer(waiter.gil + kGilHolder);
  if (objects.number<int32_t>(waiter.gil + kGilLocked) != 1 || holder == waiter.address) {
    return std::nullopt;
  }
  return RuntimeWait{.kind = Awaited::lock,
                     .what = "the GIL",
                     .address = waiter.gil.value,
                     .holders = thread_with(objects, states, &State::address, holder)};
}

RuntimeWait ThreadWaits::wait_for_lock(Objects& objects, const StatesByThread& states,
                                       std::span<const Call> calls, Address lock) {
  const bool reentrant = objects.is_a(lock, kRLockType);
  RuntimeWait wait{
      .kind = Awaited::lock,
      .what = name_of_lock(objects, calls, lock, reentrant ? "an RLock" : "a Lock"),
      .address = lock.value,
      .holders = reentrant ? thread_with(objects, states, &State::ident, objects.member(lock, 1))
                           : holder_of_plain_lock(objects, lock)};
  // A Lock also serves as a signal, which one thread acquires and another releases.
  if (!reentrant && wait.holders.empty() && uses_name(objects, calls.front(), "acquire") &&
      !uses_name(objects, calls.front(), "release")) {
    wait.kind = Awaited::condition;
    wait.what = "for the release of " + wait.what;
  } else if (!reentrant && wait.holders.empty()) {
    wait.holders = likely_taker(objects, states, lock);
    wait.inferred = !wait.holders.empty();
  }
  return wait;
}

RuntimeWait ThreadWaits::wait_at_exit(Objects& objects, const StatesByThread& states,
                                      const State& waiter) {
  const Address active = objects.item(threading_.globals(objects, waiter.interpreter), "_active");
  RuntimeWait wait{.kind = Awaited::end, .what = "at its exit", .address = active.value};
  for (const Objects::Item& thread : objects.items(active)) {
    if (objects.integer(objects.attribute(thread.value, "_daemonic")) != 0U) continue;
    for (const uint64_t tid : thread_behind(objects, states, thread.value)) {
      if (tid != static_cast<uint64_t>(waiter.tid)) wait.holders.push_back(tid);
    }
  }
  return wait;
}

std::vector<uint64_t> ThreadWaits::holder_of_plain_lock(Objects& objects, Address lock) {
  constexpr size_t kMostSearched = 1 << 14;
  constexpr int kRestPerLockSearch = 20;
  const auto held_by = [&](const State& state) {
    return locks_held_by(objects, calls_now(objects, {&state, 1}, kCallsOfHolder));
  };
  if (const Instant began = Clock::now(); began >= next_search_) {
    std::multimap<Address, State> entered;
    const auto bytes = [&](Address at, size_t size) { return objects.bytes(at, size); };
    for (const State& state : list_states(objects.layout, bytes, kMostSearched)) {
      for (const Address held : held_by(state)) entered.emplace(held, state);
    }
    entered_ = std::move(entered);
    takers_.clear();
    next_search_ = began + (Clock::now() - began) * kRestPerLockSearch;
  }
  // Of two in such a block, one has let go by other means.
  if (entered_.count(lock) != 1) return {};
  const State& holder = entered_.find(lock)->second;
  const std::vector<Address> held = held_by(holder);
  if (holder.tid <= 0 || std::ranges::find(held, lock) == held.end()) return {};
  return {static_cast<uint64_t>(holder.tid)};
}

std::vector<uint64_t> ThreadWaits::likely_taker(Objects& objects, const StatesByThread& states,
                                                Address lock) {
  constexpr size_t kMostLocks = 8;
  constexpr size_t kMostThreads = 256;
  constexpr size_t kMostCalls = 16;
  if (const auto known = takers_.find(lock); known != takers_.end()) return known->second;
  if (takers_.size() == kMostLocks || states.size() > kMostThreads) return {};
  const auto is_it = [&](Address one) { return one == lock || objects.member(one, 1) == lock; };
  const auto takes_it = [&](const Call& call) { return may_acquire(objects, call, lock); };
  // Inside `with lock`, an `acquire` takes back what has been let go.
  const auto is_in_block = [&](const Call& call) {
    return std::ranges::any_of(entered_by(objects, call),
                               [&](Address one) { return lock_within(objects, one) == lock; });
  };
  std::vector<uint64_t> takers;
  for (const auto& [tid, own] : states) {
    const std::vector<Call> calls = calls_now(objects, own, kMostCalls);
    if (std::ranges::any_of(calls, takes_it) && std::ranges::none_of(calls, is_in_block) &&
        std::ranges::none_of(operands_of(objects, calls.front()), is_it)) {
      takers.push_back(static_cast<uint64_t>(tid));
    }
  }
  if (takers.size() > 1) takers.clear();
  return takers_[lock] = takers;
}

}  // namespace hotstack::python
