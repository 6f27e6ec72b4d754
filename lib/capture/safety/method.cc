#include "capture/safety/method.h"

namespace hotstack {
namespace {

bool position_is_safe(const Situation& s) {
  return s.position == Position::user_code || s.position == Position::harmless_call ||
         (s.position == Position::socket_call && !s.has_blocking_socket);
}

// For a thread of which perf events give no good stack. The answer is `otherwise` if a stop could
// be noticed.
Method judge_stop(const Situation& s, Method otherwise) {
  if (s.ignored_signals == IgnoredSignals::some_came) return otherwise;
  if (s.sensitive() || !s.provable) {
    if (s.signs == Signs::too_early) return Method::wait;
    if (s.signs == Signs::cuttable_calls) return otherwise;
    if (s.sensitive() && s.signs != Signs::never_sleeps) return otherwise;
  }
  // Listening keeps the thread attached, which a sensitive one must never be for long.
  if (s.ignored_signals != IgnoredSignals::unknown) return Method::stop;
  if (s.sensitive()) return otherwise;
  return s.may_gain_privileges ? Method::wait : Method::listen;
}

}  // namespace

Method choose_method(const Situation& s) {
  if (s.position == Position::asleep) return Method::proc;
  const Method unstopped = s.perf == PerfAccess::none ? Method::count_only : Method::timer;
  if (!s.attachable || s.policy == StopPolicy::never) return unstopped;
  if (s.policy == StopPolicy::always) return Method::stop;

  if (!s.provable) {
    const bool timer_will_do = !s.timer_falls_short || s.stop_would_mislead;
    return s.perf != PerfAccess::none && timer_will_do ? Method::timer : judge_stop(s, unstopped);
  }
  if (s.position == Position::unknown) {
    // A kernel that is preempted only as a call ends would show none of its own frames.
    if (s.perf == PerfAccess::all) return s.mostly_in_kernel ? Method::timer : Method::preempt;
    const Method method = judge_stop(s, Method::stop);
    return method == Method::stop ? Method::preempt : method;
  }
  if (s.perf == PerfAccess::all) {
    const bool unnoticed = s.position == Position::user_code && !s.sensitive() &&
                           s.ignored_signals == IgnoredSignals::harmless;
    return unnoticed ? Method::stop : Method::context_switch;
  }
  return position_is_safe(s) ? judge_stop(s, Method::kernel_stack) : Method::kernel_stack;
}

bool needs_signs(const Situation& s) {
  Situation unwatched = s;
  unwatched.signs = Signs::too_early;
  return choose_method(unwatched) == Method::wait;
}

}  // namespace hotstack
