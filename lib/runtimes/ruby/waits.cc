#include "runtimes/ruby/waits.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace hotstack::ruby {
namespace {

enum class Status : uint8_t { runnable, stopped, stopped_for_good, ended };

// One of a thread's innermost calls.
struct Receiver {
  std::string method;  // without its class; empty unless it is one of Ruby's own
  Address self;
  std::string type;
};

Receiver receiver_of(Objects& objects, const FiberReader& reader, const Context& context,
                     std::span<const ScriptCall> calls, size_t depth) {
  if (depth >= calls.size()) return {};
  const auto frame = reader.name(objects.reading, calls[depth].site);
  const auto control =
      objects.reading.read<ControlFrame>({context.frame + depth * objects.layout.frame_size});
  if (!frame || !control || !(frame->file.empty() || frame->file.starts_with("<internal:"))) {
    return {};
  }
  constexpr uint8_t kFileType = 0x0b;
  const Address self{control->self};
  const bool is_file = (objects.reading.read<uint8_t>(self).value_or(0) & 0x1f) == kFileType;
  return {frame->function.substr(frame->function.find_last_of("#.") + 1), self,
          is_file ? "IO" : objects.data_type(self)};
}

// A mutex begins with its fiber, and from 4.0 with that fiber's number and its thread.
Address owner_of(const Vm& vm, Reading& reading, Address mutex, Address waiter) {
  const Address fiber = reading.pointer(mutex);
  if (fiber == Address{}) return {};
  if (vm.layout.version >= 40) return reading.pointer(mutex + sizeof(Address));
  // A fiber's context is a member of it.
  const Address own = reading.pointer(waiter + vm.layout.thread_context);
  const uint64_t offset = own.value - reading.read<Context>(own).value_or(Context{}).fiber;
  const auto context = reading.read<Context>(fiber + offset);
  return context && context->fiber == fiber.value ? Address{context->thread} : Address{};
}

bool is_joined_by(const Vm& vm, Reading& reading, Address thread, Address waiter) {
  constexpr int kMostJoiners = 1024;
  Address node = reading.pointer(thread + vm.layout.thread_joiners);
  for (int i = 0; i < kMostJoiners && node != Address{}; ++i, node = reading.pointer(node)) {
    if (reading.pointer(node + sizeof(Address)) == waiter) return true;
  }
  return false;
}

std::optional<RuntimeWait> wait_without_holder(const Receiver& callee, const Receiver& caller) {
  const auto on = [](const Receiver& receiver, const char* what) {
    return RuntimeWait{.kind = Awaited::condition, .what = what, .address = receiver.self.value};
  };
  if (callee.method == "sleep") {
    if (callee.type != "mutex") return RuntimeWait{.kind = Awaited::timer};
    return on(caller.method == "wait" ? caller : callee, "on a ConditionVariable");
  }
  // Before 3.3 these sleep as on a condition, until SIGCHLD comes.
  for (const char* method : {"system", "`", "wait", "wait2", "waitpid", "waitpid2", "waitall"}) {
    if (callee.method == method && callee.type.empty()) return RuntimeWait{.kind = Awaited::child};
  }
  if (callee.type == "condvar") return on(callee, "on a ConditionVariable");
  if (!callee.type.ends_with("ueue")) return std::nullopt;
  if (callee.method == "pop") return on(callee, "to take from a Queue");
  if (callee.method == "push") return on(callee, "to put into a full Queue");
  return std::nullopt;
}

}  // namespace

std::optional<RuntimeWait> ThreadWaits::wait_of(const Vm& vm, pid_t tid, const FiberReader& waiter,
                                                Reading& reading, const Ids& ids) {
  const Address thread = vm.thread_on(reading, waiter.native());
  const auto context = vm.context_of(reading, thread);
  if (!context) return std::nullopt;
  if (vm.waits_for_gvl(reading, thread)) return wait_for_gvl(vm, tid, thread, reading, ids);
  const auto status =
      static_cast<Status>(reading.read<uint8_t>(thread + vm.layout.thread_status).value_or(0) & 3);
  if (status != Status::stopped && status != Status::stopped_for_good) return std::nullopt;

  Objects objects{vm.layout, reading};
  const auto calls = waiter.walk(reading, {}, 2).value_or(std::vector<ScriptCall>{});
  const Receiver callee = receiver_of(objects, waiter, *context, calls, 0);
  const Address mutex = reading.pointer(thread + vm.layout.thread_mutex);
  std::optional<RuntimeWait> wait;
  if (objects.data_type(mutex) == "mutex") {
    const Address owner = owner_of(vm, reading, objects.data(mutex), thread);
    if (!vm.is_thread(reading, owner) || owner == thread) return std::nullopt;
    const bool monitor = callee.type == "monitor";
    wait = {.kind = Awaited::lock,
            .what = fmt::format("a {} ({:#x})", monitor ? "Monitor" : "Mutex",
                                (monitor ? callee.self : mutex).value),
            .address = mutex.value,
            .holders = ids(owner)};
  } else if (callee.type == "VM/thread" &&
             is_joined_by(vm, reading, objects.data(callee.self), thread)) {
    wait = {.kind = Awaited::end,
            .address = callee.self.value,
            .holders = ids(objects.data(callee.self))};
  } else {
    wait = wait_without_holder(callee, receiver_of(objects, waiter, *context, calls, 1));
  }
  // The system call does not tell: a thread may wake now and then to look for deadlocks.
  if (wait) wait->timed = status == Status::stopped;
  return wait;
}

// A GVL that goes round keeps nobody waiting for long, though each reading may look the same. So
// it counts only if its holder has been asked to yield, and has not waited since the last reading.
std::optional<RuntimeWait> ThreadWaits::wait_for_gvl(const Vm& vm, pid_t tid, Address waiter,
                                                     Reading& reading, const Ids& ids) {
  constexpr uint32_t kTimerInterrupt = 1;
  constexpr size_t kConditionSize = 48;  // it counts its waits
  const Address gvl = vm.gvl_of(reading, waiter);
  const Address holder = reading.pointer(gvl);
  const auto context = vm.context_of(reading, holder);
  if (!context) return std::nullopt;
  const Address native = vm.native_of(reading, holder).address;
  const size_t mark =
      hash_of(holder.value, reading.bytes(native + vm.layout.native_condition, kConditionSize));
  size_t& before = gvl_marks_.try_emplace(tid, mark).first->second;
  if (std::exchange(before, mark) != mark || (context->interrupts & kTimerInterrupt) == 0) {
    return std::nullopt;
  }
  return RuntimeWait{
      .kind = Awaited::lock, .what = "the GVL", .address = gvl.value, .holders = ids(holder)};
}

}  // namespace hotstack::ruby
