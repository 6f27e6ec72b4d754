#include "runtimes/python/shared_locks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "runtimes/python/frame_contents.h"

namespace hotstack::python {
namespace {

struct SemLock {
  Address handle;
  Address taker;  // the ident of the thread that took it last
  int32_t count = 0;
  int32_t most = 0;
  int32_t kind = 0;
  Address name;
};

SemLock semlock_at(Objects& objects, Address object) {
  return objects.number<SemLock>(object + objects.layout.object_body());
}

// One that is handed down by forks has no name, and the same address everywhere.
std::string key_of_semlock(Objects& objects, const SemLock& lock) {
  return lock.name != Address{} ? objects.c_text(lock.name)
                                : fmt::format("{:#x}", lock.handle.value);
}

std::vector<uint64_t> own_holder(Objects& objects, const StatesByThread& states,
                                 const SemLock& lock) {
  if (lock.count <= 0 || lock.most != 1) return {};
  return thread_with(objects, states, &State::ident, lock.taker);
}

}  // namespace

std::optional<RuntimeWait> wait_for_shared_lock(Objects& objects, const StatesByThread& states,
                                                std::span<const Call> calls, Address semlock) {
  const SemLock lock = semlock_at(objects, semlock);
  const auto is_in_queue = [&](std::string_view function) {
    return std::ranges::any_of(calls.first(std::min<size_t>(calls.size(), 2)), [&](auto& call) {
      return is_call_of(objects, call, "/multiprocessing/queues.py", function);
    });
  };
  // The idle workers of a pool queue for the lock under which one of them waits for work.
  if (is_in_queue("get")) return {{.kind = Awaited::condition, .what = "to take from a Queue"}};
  if (lock.most != 1) {
    if (!is_in_queue("put")) return std::nullopt;
    return {{.kind = Awaited::condition, .what = "to put into a full Queue"}};
  }
  return {{.kind = Awaited::lock,
           .what = name_of_lock(objects, calls, semlock, "a multiprocessing.Lock"),
           .address = lock.handle.value,
           .holders = own_holder(objects, states, lock),
           .shared_as = key_of_semlock(objects, lock)}};
}

void tell_shared_locks(Objects& objects, const StatesByThread& states, TaskRoll& roll) {
  constexpr size_t kMostThreads = 64;
  constexpr size_t kMostCalls = 32;
  if (states.size() > kMostThreads) return;
  std::set<Address> locks;
  for (const auto& [tid, own] : states) {
    for (const Call& call : calls_now(objects, own, kMostCalls)) {
      for (const auto& candidates : {entered_by(objects, call), variables_of(objects, call)}) {
        for (const Address object : candidates) locks.insert(lock_within(objects, object));
      }
    }
  }
  for (const Address object : locks) {
    if (!objects.is_a(object, kSemLockType)) continue;
    const SemLock lock = semlock_at(objects, object);
    for (const uint64_t tid : own_holder(objects, states, lock)) {
      roll.add(SharedLock{key_of_semlock(objects, lock), tid});
    }
  }
}

}  // namespace hotstack::python
