#include "runtimes/hotspot/waits/waits.h"

#include "runtimes/hotspot/waits/initialization.h"
#include "runtimes/hotspot/waits/parking.h"
#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {
namespace {

// Bits of a java.lang.Thread's threadStatus, which are those of JVMTI.
constexpr uint32_t kStatusTimed = 0x20;
constexpr uint32_t kStatusSleeping = 0x40;
constexpr uint32_t kStatusInObjectWait = 0x100;
constexpr uint32_t kStatusParked = 0x200;
constexpr uint32_t kStatusBlocked = 0x400;

}  // namespace

void Waits::note_stack(const MixedStack& stack) {
  if (jvm_.methods.sign_in(stack) == Sign::joins) {
    joining_.insert(stack.tid);
  } else {
    joining_.erase(stack.tid);
  }
}

std::optional<RuntimeWait> Waits::of(pid_t tid) {
  const auto thread = jvm_.threads.find(tid);
  if (!thread) return std::nullopt;
  Evidence evidence;
  const auto read_own = [&] {
    const bool is_own = jvm_.threads.id_of(*thread, evidence) == jvm_.vm.host.inner_tid(tid);
    return is_own ? read(tid, *thread, evidence) : std::nullopt;
  };
  return jvm_.vm.conclude(evidence, read_own).value_or(std::nullopt);
}

std::optional<RuntimeWait> Waits::read(pid_t tid, Address thread, Evidence& evidence) {
  const TargetMemory memory = jvm_.vm.memory();
  const auto& layout = jvm_.vm.layout.thread;
  const auto entering = evidence.read<Address>(memory, thread + layout.entering);
  if (entering != Address{}) return monitors_.wait_to_enter(thread, entering, evidence);

  Objects& objects = jvm_.objects;
  Object fields = jvm_.threads.object_of(thread, evidence);
  if (jvm_.vm.layout.version >= 21) fields = objects.field(fields, "holder", evidence);
  if (!fields.current) return std::nullopt;
  const auto status = objects.number<uint32_t>(fields, "threadStatus", evidence);

  std::optional<RuntimeWait> wait;
  if (const auto monitor = evidence.read<Address>(memory, thread + layout.waiting);
      monitor != Address{}) {
    // A thread that has been notified sleeps on until the monitor is free.
    if ((status & kStatusBlocked) != 0) return monitors_.wait_to_enter(thread, monitor, evidence);
    // The JVM's own waits leave the status alone.
    wait = (status & kStatusInObjectWait) != 0
               ? in_object_wait(tid, monitor, evidence)
               : wait_for_initialization(jvm_, thread, monitor,
                                         monitors_.object_of(monitor, evidence), evidence);
    if (wait) wait->timed = (status & kStatusTimed) != 0;
  } else if ((status & kStatusSleeping) != 0) {
    wait = {.kind = Awaited::timer, .timed = true};
  } else if ((status & kStatusParked) != 0) {
    const auto note_holder = [&](const Object& holder, RuntimeWait& parked) {
      if (const auto id = jvm_.threads.id_of(jvm_.threads.runner_of(holder, evidence), evidence)) {
        parked.holders = {static_cast<uint64_t>(*id)};
      } else if (const uint64_t task = jvm_.threads.virtual_id_of(holder); task != 0) {
        parked.other_holder = virtual_thread_words(task);
      } else if (holder.current && parked.kind == Awaited::lock &&
                 objects.number<Address>(holder, "eetop", evidence) == Address{}) {
        parked.other_holder = thread_words(jvm_, holder, evidence);
        if (!parked.other_holder.empty()) parked.other_holder += ", which has ended";
      }
    };
    wait = wait_of_parked(jvm_, jvm_.threads.mounted_on(thread, evidence),
                          (status & kStatusTimed) != 0, note_holder, evidence);
  }
  return wait;
}

std::optional<RuntimeWait> Waits::in_object_wait(pid_t tid, Address monitor, Evidence& evidence) {
  const Object object = monitors_.object_of(monitor, evidence);
  if (joining_.contains(tid)) {
    const auto id = jvm_.threads.id_of(jvm_.threads.runner_of(object, evidence), evidence);
    if (!id) return std::nullopt;
    // That is the usual way to keep a JVM from ending.
    if (*id == jvm_.vm.host.inner_tid(tid))
      return RuntimeWait{.kind = Awaited::condition, .what = "in Thread.join on itself"};
    return RuntimeWait{
        .kind = Awaited::end, .address = monitor.value, .holders = {static_cast<uint64_t>(*id)}};
  }
  return RuntimeWait{.kind = Awaited::condition,
                     .what = "in Object.wait on " + words_for(jvm_, object),
                     .address = monitor.value};
}

}  // namespace hotstack::hotspot
