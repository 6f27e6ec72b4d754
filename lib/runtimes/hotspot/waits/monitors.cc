#include "runtimes/hotspot/waits/monitors.h"

#include <fmt/format.h>

#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {

Object Monitors::object_of(Address monitor, Evidence& evidence) {
  const Address field = monitor + jvm_.vm.layout.monitor.object;
  return jvm_.vm.layout.version <= 11 ? jvm_.objects.in_root(field, evidence)
                                      : jvm_.objects.in_handle(field, evidence);
}

std::optional<RuntimeWait> Monitors::wait_to_enter(Address thread, Address monitor,
                                                   Evidence& evidence) {
  const Object object = object_of(monitor, evidence);
  const Address owner = owner_of(monitor, object, evidence);
  if (owner == thread) return std::nullopt;
  RuntimeWait wait{
      .kind = Awaited::lock,
      .what = fmt::format("the monitor of {} ({:#x})", words_for(jvm_, object), monitor.value),
      .address = monitor.value};
  if (const auto id = jvm_.threads.id_of(owner, evidence)) wait.holders.push_back(*id);
  return wait;
}

// An owner that took the lock before there was a monitor is not written into it. It has a record
// of the lock in one of its frames, or with lightweight locking the object on its lock stack.
Address Monitors::owner_of(Address monitor, const Object& object, Evidence& evidence) {
  constexpr uint64_t kAnonymousOwner = 1;
  constexpr uint64_t kBeingDeflated = 2;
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
    if (value_in<Address>(entries, at) == object.address) {
      evidence.take<Address>(entries, start, at);
      return true;
    }
  }
  return false;
}

}  // namespace hotstack::hotspot
