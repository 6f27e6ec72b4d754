#include "runtimes/hotspot/waits/monitors.h"

#include <fmt/format.h>

#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {
namespace {

// In the place of a monitor's owner.
constexpr uint64_t kAnonymousOwner = 1;
constexpr uint64_t kBeingDeflated = 2;

}  // namespace

Object Monitors::object_of(Address monitor, Evidence& evidence) {
  const Address field = monitor + jvm_.vm.layout.monitor.object;
  return jvm_.vm.layout.version <= 11 ? jvm_.objects.in_root(field, evidence)
                                      : jvm_.objects.in_handle(field, evidence);
}

RuntimeWait Monitors::wait_for(Address monitor, const Object& object) {
  return {.kind = Awaited::lock,
          .what = fmt::format("the monitor of {} ({:#x})", words_for(jvm_, object), monitor.value),
          .address = monitor.value};
}

uint64_t Monitors::unmounted_owner_of(Address monitor, const Object& object, Evidence& evidence) {
  const Layout& layout = jvm_.vm.layout;
  if (layout.thread.owner_id == 0) return 0;
  const auto owner = evidence.read<uint64_t>(jvm_.vm.memory(), monitor + layout.monitor.owner);
  if (owner == kAnonymousOwner && object.current) return stowed_.owner_of(object, evidence);
  return owner > kBeingDeflated ? owner : 0;
}

std::optional<RuntimeWait> Monitors::wait_to_enter(Address thread, Address monitor,
                                                   Evidence& evidence) {
  const Object object = object_of(monitor, evidence);
  const Address owner = owner_of(monitor, object, evidence);
  if (owner == thread) return std::nullopt;
  RuntimeWait wait = wait_for(monitor, object);
  if (const auto id = jvm_.threads.id_of(owner, evidence)) {
    wait.holders.push_back(*id);
  } else if (const uint64_t task =
                 owner == Address{} ? unmounted_owner_of(monitor, object, evidence) : 0;
             task != 0) {
    wait.other_holder = virtual_thread_words(task);
  }
  return wait;
}

// Its ObjectWaiter has two links, a JavaThread, a handle back to the thread, and the monitor.
Address Monitors::monitor_awaited_by(const Object& thread, Evidence& evidence) {
  constexpr uint64_t kWaitersThread = 3 * sizeof(Address);
  constexpr uint64_t kWaitersMonitor = 4 * sizeof(Address);
  const TargetMemory memory = jvm_.vm.memory();
  const auto field = memory.read<uint32_t>(jvm_.vm.layout.added.waiter);
  const auto waiter = field ? evidence.read<Address>(memory, thread.address + *field) : Address{};
  const bool leads_back =
      waiter != Address{} &&
      jvm_.objects.in_handle(waiter + kWaitersThread, evidence).address == thread.address;
  return leads_back ? evidence.read<Address>(memory, waiter + kWaitersMonitor) : Address{};
}

RuntimeWait Monitors::wait_of_unmounted(const Object& thread, Evidence& evidence) {
  const Address monitor = monitor_awaited_by(thread, evidence);
  if (monitor == Address{}) return {.kind = Awaited::lock, .what = "a monitor"};
  const Object object = object_of(monitor, evidence);
  RuntimeWait wait = wait_for(monitor, object);
  const Address runner = owner_of(monitor, object, evidence);
  const Object owner = runner != Address{} ? jvm_.threads.mounted_on(runner, evidence) : Object{};
  const uint64_t task =
      owner ? jvm_.threads.virtual_id_of(owner) : unmounted_owner_of(monitor, object, evidence);
  if (task == 0) wait.other_holder = thread_words(jvm_, owner, evidence);
  if (task != 0 && task != jvm_.threads.virtual_id_of(thread)) wait.holders = {task};
  return wait;
}

// An owner that took the lock before there was a monitor is not written into it. It has a record
// of the lock in one of its frames, or with lightweight locking the object on its lock stack.
Address Monitors::owner_of(Address monitor, const Object& object, Evidence& evidence) {
  const TargetMemory memory = jvm_.vm.memory();
  const Layout& layout = jvm_.vm.layout;
  const auto owner = evidence.read<uint64_t>(memory, monitor + layout.monitor.owner);
  if (owner == 0 || owner == kBeingDeflated) return {};

  Address record{owner};
  if (owner == kAnonymousOwner) {
    record = layout.monitor.stack_locker != 0
                 ? evidence.read<Address>(memory, monitor + layout.monitor.stack_locker)
                 : Address{};
    if (record == Address{}) {
      if (!object || layout.thread.lock_stack == 0) return {};
      return only_thread(
          monitor,
          [&](Address thread, Evidence& seen) { return has_on_lock_stack(thread, object, seen); },
          evidence);
    }
  } else if (layout.thread.owner_id != 0) {
    // No JavaThread has the id of a virtual thread that is not mounted.
    return only_thread(
        monitor,
        [&](Address thread, Evidence& seen) {
          return seen.read<uint64_t>(memory, thread + layout.thread.owner_id) == owner;
        },
        evidence);
  } else if (jvm_.threads.all().contains(record)) {
    return record;
  }
  return only_thread(
      monitor, [&](Address thread, Evidence& seen) { return has_on_stack(thread, record, seen); },
      evidence);
}

Address Monitors::only_thread(Address monitor, const Test& owns, Evidence& evidence) {
  constexpr size_t kMostRemembered = 4096;
  const std::map<Address, pid_t>& threads = jvm_.threads.all();
  const auto last = last_owners_.find(monitor);
  Address found = last != last_owners_.end() ? last->second : Address{};
  if (Evidence unused; !threads.contains(found) || !owns(found, unused)) {
    found = {};
    for (const auto& thread : threads) {
      if (Evidence trial; !owns(thread.first, trial)) continue;
      if (found != Address{}) return {};
      found = thread.first;
    }
  }
  if (found == Address{} || !owns(found, evidence)) return {};
  if (last_owners_.size() >= kMostRemembered) last_owners_.clear();
  return last_owners_[monitor] = found;
}

bool Monitors::has_on_stack(Address thread, Address lock, Evidence& evidence) const {
  const TargetMemory memory = jvm_.vm.memory();
  const auto& layout = jvm_.vm.layout.thread;
  const auto base = evidence.read<Address>(memory, thread + layout.stack_base);
  return lock < base && base - lock <= evidence.read<uint64_t>(memory, thread + layout.stack_size);
}

// Its top is an offset from the thread. It is no evidence, since the owner may take other locks.
bool Monitors::has_on_lock_stack(Address thread, const Object& object, Evidence& evidence) const {
  constexpr uint64_t kLargestLockStack = 8 * sizeof(Address);
  const TargetMemory memory = jvm_.vm.memory();
  const auto& layout = jvm_.vm.layout.thread;
  const uint64_t size =
      memory.read<uint32_t>(thread + layout.lock_stack_top).value_or(0) - layout.lock_stack;
  if (size == 0 || size > kLargestLockStack) return false;
  const Address start = thread + layout.lock_stack;
  const std::string entries = memory.bytes(start, size);
  for (size_t at = 0; at < entries.size(); at += sizeof(Address)) {
    if (jvm_.objects.stands_for(value_in<uint64_t>(entries, at).value_or(0), object)) {
      evidence.take<Address>(entries, start, at);
      return true;
    }
  }
  return false;
}

}  // namespace hotstack::hotspot
