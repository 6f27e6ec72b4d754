#include "runtimes/hotspot/virtual/virtual_threads.h"

#include <fmt/format.h>

#include <unordered_set>

#include "runtimes/hotspot/frame_namer.h"
#include "runtimes/hotspot/virtual/chunks.h"
#include "runtimes/hotspot/waits/parking.h"
#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {

// The numbers differ even between releases of one version.
void VirtualThreads::learn_states(JavaClass& type) {
  const std::map<std::string_view, Meaning> meanings = {
      {"PARKED", {State::parked, false}},
      {"TIMED_PARKED", {State::parked, true}},
      {"PINNED", {State::parked, false}},
      {"TIMED_PINNED", {State::parked, true}},
      {"BLOCKED", {State::blocked, false}},
      {"WAIT", {State::in_object_wait, false}},
      {"TIMED_WAIT", {State::in_object_wait, true}},
      {"TERMINATED", {State::ended, false}}};
  std::map<int32_t, Meaning> states;
  for (const auto& [name, meaning] : meanings) {
    if (jvm_.objects.classes().offset_of_static(type, name) == 0) continue;
    const auto number = jvm_.objects.static_int(type, name);
    if (!number) return;
    states.emplace(*number, meaning);
  }
  if (!states.contains(0)) states_ = std::move(states);
}

RuntimeWait VirtualThreads::wait_in(const Meaning& meaning, Sign sign, const Object& thread,
                                    Evidence& evidence) {
  const bool timed = meaning.timed;
  if (meaning.state == State::blocked) return monitors_.wait_of_unmounted(thread, evidence);
  if (sign == Sign::sleeps) return {.kind = Awaited::timer, .timed = true};
  if (sign == Sign::polls)
    return {.kind = Awaited::descriptor, .what = "on a socket", .timed = timed};
  if (sign == Sign::joins)
    return {.kind = Awaited::condition, .what = "in Thread.join", .timed = timed};
  if (meaning.state == State::in_object_wait)
    return {.kind = Awaited::condition, .what = "in Object.wait", .timed = timed};
  const auto note_holder = [&](const Object& holder, RuntimeWait& wait) {
    if (const uint64_t id = jvm_.threads.virtual_id_of(holder); id != 0) {
      wait.holders = {id};
    } else {
      wait.other_holder = thread_words(jvm_, holder, evidence);
    }
  };
  return wait_of_parked(jvm_, thread, timed, note_holder, evidence)
      .value_or(
          RuntimeWait{.kind = Awaited::condition, .what = "in LockSupport.park", .timed = timed});
}

std::optional<SeenTask> VirtualThreads::read(const Object& thread, Evidence& evidence) {
  Objects& objects = jvm_.objects;
  const auto state = states_.find(objects.number<int32_t>(thread, "state", evidence));
  if (state != states_.end() && state->second.state == State::ended) return std::nullopt;
  SeenTask task{.id = jvm_.threads.virtual_id_of(thread)};
  if (task.id == 0) return std::nullopt;
  task.name = objects.text_of(objects.field(thread, "name", evidence), evidence);
  task.on_thread = static_cast<bool>(objects.field(thread, "carrierThread", evidence));

  Snapshot snapshot{.taken = jvm_.vm.taken};
  MixedStack stack{.snapshot = snapshot};
  jvm_.vm.changed = false;
  const bool whole =
      task.on_thread || (read_chunks(jvm_, objects.own_field(thread, "cont", evidence),
                                     snapshot.memory, stack, task.turn, evidence) &&
                         name_frames(jvm_, {}, stack));
  if (state != states_.end())
    task.wait = wait_in(state->second, jvm_.methods.sign_in(stack), thread, evidence);
  if (!whole || jvm_.vm.changed || !evidence.holds(jvm_.vm.memory()))
    return SeenTask{.id = task.id};
  for (const MixedFrame& frame : stack.frames)
    task.stack.insert(task.stack.end(), frame.places.begin(), frame.places.end());
  task.end = stack.end;
  return task;
}

void VirtualThreads::call_roll(TaskRoll& roll) {
  constexpr std::string_view kNoun = "virtual thread";
  constexpr size_t kMostVirtualThreads = 20'000;
  const auto type = containers_.virtual_thread_class();
  if (type && states_.empty()) learn_states(*type);
  if (states_.empty()) return;
  Vm& vm = jvm_.vm;
  jvm_.reclamation.read_counters();
  ++vm.snapshot;
  vm.taken = Clock::now();

  std::unordered_set<uint64_t> seen;
  std::vector<std::pair<SeenTask, Evidence>> locked_out;
  containers_.for_each_thread([&](const Object& thread) {
    Evidence evidence;
    auto task = read(thread, evidence);
    if (!task || !seen.insert(task->id).second) return true;
    if (seen.size() > kMostVirtualThreads) {
      vm.host.warn(
          fmt::format("process {} has more than {} virtual threads; only that many are shown",
                      vm.host.pid(), kMostVirtualThreads));
      return false;
    }
    if (task->wait.holders.empty()) return roll.add(kNoun, *task);
    locked_out.emplace_back(std::move(*task), std::move(evidence));
    return true;
  });
  // Waits make a cycle only if all were in force at one moment, which is now.
  for (const auto& [task, evidence] : locked_out) {
    if (!roll.add(kNoun, evidence.holds(vm.memory()) ? task : SeenTask{.id = task.id})) return;
  }
}

}  // namespace hotstack::hotspot
