// A ptrace stop makes a system call that is under way return early, and being attached changes how
// the kernel treats a thread. This is the one place that decides who may be stopped all the same.
#pragma once

#include <cstdint>

#include "capture/stop_policy.h"

namespace hotstack {

// Where a thread is. For a running thread only its kernel stack tells, while it is preempted.
enum class Position : uint8_t {
  unknown,
  asleep,
  user_code,      // or on its way there from a call that is over
  harmless_call,  // a stop would not change its result
  socket_call,    // harmless unless the socket is a blocking one
  other_call,
};

enum class PerfAccess : uint8_t { none, user_code, all };

// What the counters of a thread suggest of its system calls. See CallSigns.
enum class Signs : uint8_t {
  too_early,  // it has not been watched for long enough
  cuttable_calls,
  harmless_calls,
  never_sleeps,  // and shows no sign of a cuttable call either
};

// The kernel drops a signal that a process ignores, unless its receiver is attached. It then wakes
// another thread with it, whose call fails or is cut short.
enum class IgnoredSignals : uint8_t {
  harmless,  // the thread receives none, or no other thread would mind
  unknown,
  none_came,
  some_came,
};

// Why a thread could notice even a stop in its own code.
enum class Sensitivity : uint8_t { none, deadlines, own_ptrace };

// All that is known of a thread when it is to be sampled.
struct Situation {
  StopPolicy policy = StopPolicy::where_safe;
  bool attachable = true;
  // A station can preempt the thread and read its kernel stack, and so learn `position`.
  bool provable = false;
  Position position = Position::unknown;
  PerfAccess perf = PerfAccess::none;
  bool timer_falls_short = false;  // perf's timer has given cut or missing stacks of this thread
  bool mostly_in_kernel = false;
  Sensitivity sensitivity = Sensitivity::none;
  IgnoredSignals ignored_signals = IgnoredSignals::harmless;
  Signs signs = Signs::too_early;
  bool has_blocking_socket = true;
  // It may be about to run a setuid program, which would lose its privileges if we were attached.
  bool may_gain_privileges = false;
  // A stop would come from another CPU and so land in system calls, which is worse than the timer.
  bool stop_would_mislead = false;

  bool sensitive() const { return sensitivity != Sensitivity::none; }
};

enum class Method : uint8_t {
  proc,            // read the sleeper's registers from /proc
  stop,            // with ptrace
  context_switch,  // perf events give the registers with which the thread was preempted
  timer,           // perf events copy the registers and the top of the stack by themselves
  kernel_stack,    // there is no user stack to be had
  count_only,
  // These three learn more, and the choice is then made again.
  preempt,  // for the position
  wait,     // for the signs
  listen,   // for ignored signals
};

Method choose_method(const Situation& situation);

// Whether `signs` can change the choice. They cost some reads at every tick.
bool needs_signs(const Situation& situation);

}  // namespace hotstack
