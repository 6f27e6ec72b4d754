#include "runtimes/python/asyncio.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <utility>

#include "runtimes/python/frame_contents.h"

namespace hotstack::python {
namespace {

constexpr size_t kMostAsyncTasks = 100'000;
constexpr size_t kLongestAwaitChain = 256;
constexpr std::string_view kAsyncLocksFile = "/asyncio/locks.py";
constexpr std::string_view kAsyncTasksFile = "/asyncio/tasks.py";

struct AsyncTask {
  Address future;  // that it waits for; null while it can run
  Address coroutine;
  Address name;
  uint64_t id = 0;
  std::vector<Call> calls;  // innermost first; none while it runs
};

constexpr std::string_view kForSemaphore = "for a Semaphore";

using AsyncTasks = std::map<Address, AsyncTask>;

AsyncTask members_of_task(Objects& objects, Address task) {
  if (!objects.is_a(task, "_asyncio.Task")) {
    const Address future = objects.attribute(task, "_fut_waiter");
    return {objects.type_name(future) == "NoneType" ? Address{} : future,
            objects.attribute(task, "_coro"), objects.attribute(task, "_name")};
  }
  // They follow those of a Future, and from 3.13 a word of flags.
  const Address own =
      task + objects.size_as(task, "_asyncio.Future") + (objects.layout.minor >= 13 ? 8 : 0);
  return {objects.pointer(own), objects.pointer(own + 8), objects.pointer(own + 16)};
}

// Innermost first.
std::vector<Call> await_chain(Objects& objects, Address awaited) {
  std::vector<Call> calls;
  for (size_t step = 0; step < kLongestAwaitChain; ++step) {
    const std::string& type = objects.type_name(awaited);
    if (type == "coroutine_wrapper" || type == "async_generator_asend" ||
        type == "async_generator_athrow" || type == "anext_awaitable") {
      awaited = objects.member(awaited, 0);
      continue;
    }
    if (type != "coroutine" && type != "generator" && type != "async_generator") {
      std::ranges::reverse(calls);
      return calls;
    }
    const auto call = suspended_call(objects, awaited);
    if (!call) break;
    calls.push_back(*call);
    awaited = awaited_by(objects, *call);
  }
  return {};
}

// N of `Task-N`, which from 3.12 is kept as a number until somebody asks; else 0.
uint64_t number_in_name(Objects& objects, Address name) {
  constexpr std::string_view kPrefix = "Task-";
  if (const auto number = objects.integer(name)) return *number;
  const std::string text = objects.text(name);
  if (!text.starts_with(kPrefix)) return 0;
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data() + kPrefix.size(), end, number).ptr == end ? number : 0;
}

// Nothing counts a task's turns. But as a rule one that has run has other objects in its variables,
// or a timer with another deadline.
uint64_t turn_of_task(Objects& objects, const AsyncTask& task) {
  constexpr uint64_t kTimerMembers = 10;
  uint64_t turn = task.future.value;
  const auto mix = [&](Address word) { turn = (turn ^ word.value) * 0x100000001b3; };
  for (const Call& call : task.calls) {
    mix(call.instruction);
    const bool sleeps = is_call_of(objects, call, kAsyncTasksFile, "sleep");
    for (const Address variable : variables_of(objects, call)) {
      mix(variable);
      if (!sleeps || objects.type_name(variable) != "TimerHandle") continue;
      const uint64_t size = objects.size_as(variable, "TimerHandle") - objects.layout.object_body();
      for (uint64_t i = 0; i < std::min(size / 8, kTimerMembers); ++i) {
        const Address member = objects.member(variable, i);
        if (objects.type_name(member) == "float") mix(objects.member(member, 0));
      }
    }
  }
  return turn;
}

// The waits of all tasks at one roll call.
class AsyncWaits {
 public:
  AsyncWaits(Objects& objects, const AsyncTasks& tasks) : objects_(objects), tasks_(tasks) {}

  RuntimeWait of(const AsyncTask& task) {
    if (task.future == Address{} || task.calls.empty()) return {};
    RuntimeWait wait = without_timeout(task);
    if (wait.kind != Awaited::timer) wait.timed = has_timeout(task);
    return wait;
  }

 private:
  RuntimeWait without_timeout(const AsyncTask& task) {
    struct Purpose {
      std::string_view file, function, type, words;
    };
    static constexpr std::array<Purpose, 7> kPurposes{{
        {"/asyncio/queues.py", "get", "Queue", "to take from a Queue"},
        {"/asyncio/queues.py", "put", "Queue", "to put into a full Queue"},
        {"/asyncio/queues.py", "join", "Queue", "for the last task_done of a Queue"},
        {kAsyncLocksFile, "wait", "Event", "for an Event"},
        {kAsyncLocksFile, "wait", "Condition", "on a Condition"},
        {"/asyncio/streams.py", "_wait_for_data", "StreamReader", "to read from a stream"},
        {"/asyncio/streams.py", "_drain_helper", "FlowControlMixin", "to write to a stream"},
    }};
    // A Future that is written in Python has a frame of its own.
    std::span<const Call> calls = task.calls;
    if (calls.size() > 1 && is_call_in(objects_, calls.front(), "/asyncio/futures.py")) {
      calls = calls.subspan(1);
    }
    const Call& call = calls.front();
    const Address self = self_of(objects_, call);
    if (is_call_of(objects_, call, kAsyncTasksFile, "sleep")) return {.kind = Awaited::timer};
    if (is_call_of(objects_, call, kAsyncLocksFile, "acquire") && objects_.is_a(self, "Lock")) {
      return for_lock(calls, self);
    }
    if (is_call_of(objects_, call, kAsyncLocksFile, "acquire") &&
        objects_.is_a(self, "Semaphore")) {
      return for_semaphore(self);
    }
    for (const Purpose& purpose : kPurposes) {
      if (is_call_of(objects_, call, purpose.file, purpose.function) &&
          objects_.is_a(self, purpose.type)) {
        return {
            .kind = Awaited::condition, .what = std::string(purpose.words), .address = self.value};
      }
    }

    std::vector<Address> awaited{task.future};
    if (objects_.is_a(task.future, "_GatheringFuture")) {
      awaited = objects_.elements(objects_.attribute(task.future, "_children"));
    } else if (is_call_in(objects_, call, "/asyncio/taskgroups.py")) {
      awaited = objects_.elements(objects_.attribute(self, "_tasks"));
    }
    RuntimeWait wait{.kind = Awaited::end, .address = task.future.value};
    for (const Address other : awaited) {
      if (const auto found = tasks_.find(other); found != tasks_.end()) {
        wait.holders.push_back(found->second.id);
      }
    }
    std::ranges::sort(wait.holders);
    if (!wait.holders.empty()) return wait;
    return {.kind = Awaited::condition, .what = "for a Future"};
  }

  void find_entered() {
    if (std::exchange(searched_, true)) return;
    for (const auto& [address, task] : tasks_) {
      for (const Address held : locks_held_by(objects_, task.calls))
        entered_.emplace(held, task.id);
    }
  }

  // Others may have acquired it outside an `async with`.
  RuntimeWait for_semaphore(Address semaphore) {
    constexpr size_t kMostHolders = 64;
    find_entered();
    RuntimeWait wait{.kind = Awaited::condition,
                     .what = std::string(kForSemaphore),
                     .address = semaphore.value,
                     .inferred = true};
    auto [holder, last] = entered_.equal_range(semaphore);
    for (; holder != last && wait.holders.size() <= kMostHolders; ++holder)
      wait.holders.push_back(holder->second);
    if (wait.holders.size() > kMostHolders) wait.holders.clear();
    return wait;
  }

  RuntimeWait for_lock(std::span<const Call> calls, Address lock) {
    find_entered();
    const auto [known, fresh] = locks_.try_emplace(lock);
    RuntimeWait& wait = known->second;
    if (!fresh) return wait;
    wait = {.kind = Awaited::lock,
            .what = name_of_lock(objects_, calls, lock, "an asyncio.Lock"),
            .address = lock.value};
    if (entered_.count(lock) == 1 && objects_.integer(objects_.attribute(lock, "_locked")) == 1U) {
      wait.holders = {entered_.find(lock)->second};
    }
    return wait;
  }

  bool has_timeout(const AsyncTask& task) {
    const auto is_deadline = [&](Address entered) {
      return objects_.type_name(entered) == "Timeout" &&
             objects_.type_name(objects_.attribute(entered, "_when")) != "NoneType";
    };
    return std::ranges::any_of(task.calls, [&](const Call& call) {
      return is_call_of(objects_, call, kAsyncTasksFile, "wait_for") ||
             std::ranges::any_of(entered_by(objects_, call), is_deadline);
    });
  }

  Objects& objects_;
  const AsyncTasks& tasks_;
  bool searched_ = false;
  std::multimap<Address, uint64_t> entered_;
  std::map<Address, RuntimeWait> locks_;
};

// Whoever has a permit is at work or waits for the world outside. Here no task does.
void note_lost_permits(std::span<RuntimeWait> waits) {
  const auto wants_permit = [](const RuntimeWait& wait) {
    return wait.what == kForSemaphore && wait.holders.empty();
  };
  const auto could_release = [&](const RuntimeWait& wait) {
    return wait.timed || (!wants_permit(wait) && wait.kind != Awaited::end);
  };
  if (std::ranges::count_if(waits, wants_permit) < 2 || std::ranges::any_of(waits, could_release))
    return;
  for (RuntimeWait& wait : waits) {
    if (!wants_permit(wait)) continue;
    wait = {.kind = Awaited::condition,
            .what = wait.what + " that no task is left to release",
            .address = wait.address,
            .owed = true};
  }
}

// From 3.14 each thread has a ring of its tasks.
void add_tasks_of_thread(Objects& objects, const State& state, std::vector<Address>& tasks) {
  constexpr size_t kRingAfterState = 48;
  constexpr size_t kLinkInTask = 152;
  const Address ring = state.address + objects.layout.thread.size + kRingAfterState;
  std::set<Address> seen{ring};
  for (Address link = objects.pointer(ring);
       tasks.size() < kMostAsyncTasks && seen.insert(link).second; link = objects.pointer(link)) {
    const Address task = link - kLinkInTask - objects.layout.wider;
    if (!objects.is_a(task, "_asyncio.Task")) break;
    tasks.push_back(task);
  }
}

}  // namespace

std::vector<Address> Asyncio::list_tasks(Objects& objects) {
  constexpr size_t kMostThreads = 1 << 14;
  const Layout& layout = objects.layout;
  const auto bytes = [&](Address at, size_t size) { return objects.bytes(at, size); };
  std::vector<Address> tasks;
  bool imported = false;
  for (const State& newest : list_states(layout, bytes, 1)) {
    const Address globals = tasks_module_.globals(objects, newest.interpreter);
    if (globals == Address{}) continue;
    imported = true;
    const Address weak_set =
        objects.item(globals, layout.minor >= 12 ? "_scheduled_tasks" : "_all_tasks");
    for (const Address reference : objects.elements(objects.attribute(weak_set, "data"))) {
      if (tasks.size() < kMostAsyncTasks) tasks.push_back(objects.member(reference, 0));
    }
  }
  if (imported && layout.minor >= 14) {
    for (const State& state : list_states(layout, bytes, kMostThreads)) {
      add_tasks_of_thread(objects, state, tasks);
    }
  }
  // Neighbours share pages.
  std::ranges::sort(tasks);
  return tasks;
}

void Asyncio::call_roll(const Layout& layout, RuntimeHost& host, TaskRoll& roll) {
  Objects objects(layout, host.memory());
  AsyncTasks tasks;
  std::set<uint64_t> taken{0};
  std::map<Address, uint64_t> given;
  for (const Address address : list_tasks(objects)) {
    AsyncTask task = members_of_task(objects, address);
    task.calls = await_chain(objects, task.coroutine);
    // One that has ended stays listed while anything refers to it.
    if (task.calls.empty() && task.future == Address{} && !is_running(objects, task.coroutine))
      continue;
    task.id = number_in_name(objects, task.name);
    if (taken.insert(task.id).second) {
      task.name = {};
    } else {
      const auto known = given_ids_.find(address);
      task.id = given[address] = known != given_ids_.end() ? known->second : ++last_given_;
    }
    tasks.emplace(address, std::move(task));
  }
  given_ids_ = std::move(given);

  Objects later(layout, host.memory());
  for (auto& [address, task] : tasks) {
    const AsyncTask again = members_of_task(later, address);
    if (again.future != task.future || await_chain(later, again.coroutine) != task.calls) {
      task.calls.clear();
    }
  }

  AsyncWaits waits(objects, tasks);
  std::vector<RuntimeWait> all;
  all.reserve(tasks.size());
  for (const auto& [address, task] : tasks) all.push_back(waits.of(task));
  note_lost_permits(all);
  std::map<std::pair<Address, Address>, PlaceId> places;
  for (auto wait = all.begin(); const auto& [address, task] : tasks) {
    SeenTask seen{.id = task.id,
                  .name = objects.text(task.name),
                  .wait = std::move(*wait++),
                  .turn = turn_of_task(objects, task),
                  .on_thread = is_running(objects, task.coroutine)};
    for (const Call& call : task.calls) {
      const auto [place, fresh] = places.try_emplace({call.code, call.instruction});
      if (fresh) {
        place->second = host.place(
            {objects.code(call.code)->frame_at(layout, instruction_index(layout, call))});
      }
      seen.stack.push_back(place->second);
    }
    if (!roll.add("task", seen)) return;
  }
}

}  // namespace hotstack::python
