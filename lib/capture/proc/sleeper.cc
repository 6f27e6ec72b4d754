#include "capture/proc/sleeper.h"

#include "arch/kernel_interface.h"
#include "arch/syscall_name.h"
#include "capture/safety/kernel_stack.h"

namespace hotstack {
namespace {

StackEnd lack_for(Errno error) {
  if (error.refused()) return StackEnd::refused;
  return error.code == EWOULDBLOCK ? StackEnd::blocked : StackEnd::unreadable;
}

char read_state(const ThreadFiles& thread) {
  if (const auto stat = thread.stat()) return stat->state;
  // Unlike `stat`, `status` can be read while an exec is stuck.
  return thread.status().value_or(ProcStatus{.state = 'X'}).state;
}

void read_kernel_side(const ThreadFiles& thread, Snapshot& snapshot) {
  if (kernel_stacks_readable()) snapshot.kernel_functions = thread.kernel_stack().value_or({});
  std::string& wchan = snapshot.call.wchan;
  wchan = snapshot.kernel_functions.empty() ? thread.read("wchan").value_or("")
                                            : snapshot.kernel_functions.front();
  if (wchan == "0") wchan.clear();
  if (wchan == "do_freezer_trap" || wchan == "__refrigerator") snapshot.state = ThreadState::frozen;
}

}  // namespace

ThreadState state_of(char letter) {
  switch (letter) {
    case 'R':
      return ThreadState::running;
    case 'D':
      return ThreadState::uninterruptible;
    case 'T':
      return ThreadState::stopped;
    case 't':
      return ThreadState::traced;
    default:
      return ThreadState::sleeping;
  }
}

void copy_memory(const ThreadFiles& thread, const CopyPlan& plan, Snapshot& snapshot) {
  CopiedMemory memory(plan.ranges(snapshot.registers.sp()));
  snapshot.lack = lack_for(thread.process().read_memory(thread.tid(), memory.transfers()));
  snapshot.memory = std::move(memory);
  for (const Follower& follow : plan.followers) follow(snapshot);
}

Result<Sleeper> read_sleeper(const ThreadFiles& thread, const CopyPlan& plan,
                             std::optional<RecentState> recent) {
  const auto before = recent ? recent->schedstat : thread.schedstat();
  if (!before) return before.error();
  // `schedstat` alone would not show a thread that has been on the CPU all along; this does.
  const auto call = thread.syscall();
  if (call && call->running) return Errno{EINTR};
  if (!call && (call.error().gone() || call.error().code == ENOTSUP)) return call.error();
  // A thread that has not yet run shows zeros.
  if (before->timeslices == 0) return Errno{EINTR};

  Snapshot snapshot{.source = Snapshot::Source::asleep, .taken = Clock::now()};
  if (!call) {
    snapshot.lack = lack_for(call.error());
  } else if (call->pc == Address{}) {
    snapshot.lack = StackEnd::kernel_only;
  } else {
    snapshot.registers = registers_of(
        call->sp, call->pc,
        std::span(call->arguments).first(call->number >= 0 ? call->arguments.size() : 0));
    snapshot.call = {syscall_name(call->number), call->arguments};
    copy_memory(thread, plan, snapshot);
  }

  const char letter = recent ? recent->state : read_state(thread);
  if (letter == 'Z' || letter == 'X') return Errno{ESRCH};
  snapshot.state = state_of(letter);
  if (snapshot.state == ThreadState::running) {
    return !call && call.error().refused() ? call.error() : Errno{EINTR};
  }
  read_kernel_side(thread, snapshot);

  const auto after = thread.schedstat();
  if (!after) return after.error();
  if (*after != *before) return Errno{EINTR};
  return Sleeper{std::move(snapshot), *after};
}

}  // namespace hotstack
