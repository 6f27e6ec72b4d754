#include "walk/roll_caller.h"

#include <algorithm>
#include <thread>
#include <tuple>

#include "walk/stack_walk.h"

namespace hotstack {
namespace {

constexpr size_t kMostAlikeWithValues = 8;
constexpr size_t kMostTasksWithValues = 512;

void report_task_values(const SeenTask& task, pid_t tid, WalkedProcess& process,
                        const RollCaller::TaskValues& options) {
  const Snapshot snapshot{.taken = Clock::now(),
                          .memory = CopiedMemory(task.frames[0].registers.sp(), task.memory)};
  std::vector<WalkedFrame> frames;
  for (size_t i = 0; i < task.frames.size(); ++i)
    frames.push_back({static_cast<uint32_t>(task.stack.at(i)), task.frames[i]});
  report_values(snapshot, frames, tid, process, {.process = options.process, .task = task.id},
                [still = options.stand_still] { return still; });
}

}  // namespace

class RollCaller::Grouper final : public TaskRoll {
 public:
  Grouper(const std::unordered_map<uint64_t, Stay>& before, Nanos now, message::RollSeen& seen)
      : before_(before), now_(now), seen_(seen) {}

  bool add(std::string_view noun, const SeenTask& task) override {
    RollCall& roll = seen_.roll;
    if (roll.noun.empty()) roll.noun = noun;
    const RuntimeWait& wait = task.wait;
    const StackId stack = stack_of(task.stack, task.end);
    const StackId origin = stack_of(task.origin, StackEnd::root);
    size_t mark = hash_of(task.turn, wait.address, wait.what, wait.other_holder);
    for (const PlaceId place : task.stack) mark = hash_of(mark, place);
    // A queue that moves is no wait that lasts.
    for (const uint64_t holder : wait.holders) mark = hash_of(mark, holder);
    const auto known = before_.find(task.id);
    const bool stayed =
        known != before_.end() && known->second.mark == mark && wait.kind != Awaited::nothing;
    const Nanos since = stayed ? known->second.since : now_;
    stays[task.id] = {mark, since};

    // Those that each have a channel or a socket of their own are alike all the same.
    const uint64_t lock = wait.kind == Awaited::lock ? wait.address : 0;
    const auto [entry, added] = groups_.try_emplace(
        {stack, origin, since, lock, wait.what + wait.other_holder, task.name, wait.holders},
        roll.tasks.size());
    if (added) roll.tasks.push_back({task.name, {}, stack, origin, wait, since, task.on_thread});
    TaskGroup& group = roll.tasks[entry->second];
    group.ids.push_back(task.id);
    if (!task.frames.empty() && !task.on_thread && group.ids.size() <= kMostAlikeWithValues &&
        with_values.size() < kMostTasksWithValues) {
      with_values.push_back(task);
    }
    if (group.wait.address != wait.address) group.wait.address = 0;
    if (group.wait.fd != wait.fd) group.wait.fd = -1;
    return stays.size() < kMostTasks;
  }

  void add(SharedLock held) override { seen_.roll.shared_locks.push_back(std::move(held)); }

  std::unordered_map<uint64_t, Stay> stays;
  std::vector<SeenTask> with_values;

 private:
  StackId stack_of(const std::vector<PlaceId>& places, StackEnd end) {
    const auto [entry, added] = stacks_.try_emplace({places, end}, StackId(seen_.stacks.size()));
    if (!added) return entry->second;
    message::Sample& sample = seen_.stacks.emplace_back(message::Sample{.end = end});
    for (const PlaceId place : places) sample.stack.push_back({static_cast<uint32_t>(place)});
    return entry->second;
  }

  using Key = std::tuple<StackId, StackId, Nanos, uint64_t, std::string, std::string,
                         std::vector<uint64_t>>;
  const std::unordered_map<uint64_t, Stay>& before_;
  const Nanos now_;
  message::RollSeen& seen_;
  std::map<std::pair<std::vector<PlaceId>, StackEnd>, StackId> stacks_;
  std::map<Key, size_t> groups_;
};

message::RollSeen RollCaller::call(WalkedProcess& process, std::span<const Attendee> threads,
                                   const std::function<bool(pid_t)>& has_run, Nanos now,
                                   Nanos pause) {
  ProcessRuntimes& runtimes = process.runtimes;
  std::vector<std::pair<const Attendee*, RuntimeWait>> first;
  bool doubtful = false;
  for (const Attendee& thread : threads) {
    auto wait = runtimes.wait_of(thread.tid, thread.call);
    if (!wait) continue;
    doubtful = doubtful || (!wait->holders.empty() && has_run(thread.tid));
    first.emplace_back(&thread, std::move(*wait));
  }
  if (doubtful) std::this_thread::sleep_for(pause);

  std::map<uint64_t, pid_t> by_own_id;
  const auto outer_id = [&](uint64_t own) -> uint64_t {
    if (by_own_id.empty()) {
      for (const Attendee& thread : threads) by_own_id[runtimes.inner_tid(thread.tid)] = thread.tid;
    }
    const auto found = by_own_id.find(own);
    return found == by_own_id.end() ? 0 : found->second;
  };
  message::RollSeen seen;
  decltype(waits_) waits;
  for (auto& [thread, wait] : first) {
    // Only a holder can change while the thread sleeps on.
    const bool has_holder = wait.kind == Awaited::lock || wait.kind == Awaited::end;
    if (has_holder && runtimes.wait_of(thread->tid, thread->call) != wait) continue;
    std::ranges::transform(wait.holders, wait.holders.begin(), outer_id);
    std::erase(wait.holders, 0);
    ThreadWait told{thread->tid, now, has_holder && has_run(thread->tid), std::move(wait)};
    const auto known = waits_.find(told.tid);
    if (known != waits_.end() && known->second.first.wait == told.wait) {
      told.since = known->second.first.since;
      told.restless |= known->second.first.restless || known->second.second != thread->turn;
    }
    waits[told.tid] = {told, thread->turn};
    seen.roll.waits.push_back(std::move(told));
  }

  Grouper grouper(stays_, now, seen);
  runtimes.call_roll(grouper);
  for (SharedLock& held : seen.roll.shared_locks) held.holder = outer_id(held.holder);
  if (!grouper.stays.empty()) seen.roll.counts = {{now, grouper.stays.size()}};
  for (const TaskGroup& group : seen.roll.tasks) {
    if (group.wait.kind == Awaited::descriptor || group.wait.address == 0 || threads.empty())
      continue;
    if (const auto place = variable_at({group.wait.address}, threads[0].tid, process)) {
      seen.variables.push_back({group.wait.address, *place});
    }
  }
  if (task_values && !threads.empty()) {
    for (const SeenTask& task : grouper.with_values)
      report_task_values(task, threads[0].tid, process, *task_values);
  }
  seen.roll.heap = runtimes.heap();
  waits_ = std::move(waits);
  stays_ = std::move(grouper.stays);
  return seen;
}

}  // namespace hotstack
