#include "record/sampler/advice.h"

#include <fmt/format.h>

#include "os/gvisor.h"
#include "profile/profile.h"
#include "target/obstacles.h"
#include "target/routes.h"

namespace hotstack {
namespace {

// A command's own words stay out, since they may hold secrets.
std::string forcing_command(const ProcessContext& process) {
  const RecordOptions& options = process.all.options;
  const char* verb = options.dump ? " dump" : options.unattended ? " watch" : "";
  return fmt::format("hotstack{} --always-stop {}", verb,
                     options.command.empty() ? std::to_string(process.pid()) : "-- CMD");
}

std::string_view risk_words(const Situation& situation) {
  if (situation.sensitivity == Sensitivity::deadlines) return "make it miss a real-time deadline";
  if (situation.sensitivity == Sensitivity::own_ptrace) {
    return "make its program's own use of ptrace fail, as in a sanitizer's leak check";
  }
  if (situation.ignored_signals == IgnoredSignals::some_came) {
    return "let an ignored signal interrupt another thread";
  }
  if (situation.may_gain_privileges) return "make a setuid program run without its privileges";
  return "cut one of its system calls short";
}

// Empty if there is none. With no failure, it is for seeing the kernel too.
std::string perf_remedy(const ProcessContext& process, Errno failure) {
  if (failure.code == ENOMEM) return "raise `ulimit -l`";
  if (failure.code != 0 && !failure.refused()) return "";
  // It repeats hotstack's own arguments, so it is the same for every process.
  static const std::string remedy = in_a_sentence(
      perf_fix(read_own_access(), read_target_access(process.pid(), process.walked.access->dir())));
  return remedy;
}

std::string perf_words(const ProcessContext& process, Errno failure) {
  const std::string remedy = perf_remedy(process, failure);
  return (failure.code == 0 ? "perf events do not see the kernel" : explain_perf_failure(failure)) +
         (remedy.empty() ? "" : "; " + remedy);
}

}  // namespace

void warn_of_missing_stacks(const ProcessContext& process, const std::string& thread,
                            const Situation& situation, Errno perf_failure) {
  WalkContext& walk = process.all.walk;
  if (situation.policy == StopPolicy::never || !situation.attachable) {
    return walk.warn(fmt::format(
        "{} {}: {}",
        perf_failure.code != 0 ? "threads that are running are" : "time in the kernel is",
        kWithoutStack, perf_words(process, perf_failure)));
  }
  walk.warn_once(
      "missing stacks",
      fmt::format("some running time is {}: a stop of thread {} could {}, and "
                  "{}{} take that risk with: {}",
                  kWithoutStack, thread, risk_words(situation), perf_words(process, perf_failure),
                  perf_remedy(process, perf_failure).empty() ? ";" : ", or",
                  forcing_command(process)));
}

void warn_of_late_stop(const ProcessContext& process, StackEnd end, Errno perf_failure) {
  process.all.walk.warn(
      fmt::format("threads that {} are {}: {}",
                  end == StackEnd::in_kernel ? "run in the kernel" : "are running", kWithoutStack,
                  perf_words(process, perf_failure)));
}

void warn_of_cut_copies(const ProcessContext& process, bool for_locked_memory) {
  process.all.walk.warn(
      for_locked_memory
          ? "some stacks are cut, since perf events may lock no more memory; raise "
            "kernel.perf_event_mlock_kb or ulimit -l"
          : "some stacks are cut, since perf events copy at most 63 KB, and stop at a page that is "
            "not in memory");
}

void warn_of_unseen_sleepers(const ProcessContext& process) {
  static const bool hopeless = runs_under_gvisor();
  if (hopeless) return;
  WalkContext& walk = process.all.walk;
  if (process.all.options.stops == StopPolicy::always) {
    return walk.warn(std::string(kSleepersStoppedWarning));
  }
  walk.warn_once(
      "unseen sleepers",
      fmt::format(
          "sleeping threads are {}: this kernel's /proc does not show "
          "them, and a stop could make calls such as epoll_wait fail; take that risk with: {}",
          kWithoutStack, forcing_command(process)));
}

void warn_of_stops_from_afar(const ProcessContext& process, int cpu) {
  process.all.walk.warn_once(
      "stops from afar",
      fmt::format("hotstack may not run on CPU {}, so the threads there seem to spend more time in "
                  "system calls than they do; run it in their cpuset, or with perf events allowed",
                  cpu));
}

std::string method_words(Method method, const Situation& situation) {
  switch (method) {
    case Method::proc:
      return "read through /proc, since it sleeps";
    case Method::stop:
      return situation.provable ? "stopped, where its kernel stack shows that to be safe"
             : situation.policy == StopPolicy::always
                 ? "stopped, as asked"
                 : "stopped, since it shows no sign of a call that can be cut";
    case Method::preempt:
      return "preempted, to see whether a stop is safe";
    case Method::wait:
      return "watched, to see whether a stop is safe";
    case Method::listen:
      return "attached, to see whether it gets ignored signals";
    case Method::context_switch:
    case Method::timer:
      return "read through perf events, which need no stop";
    case Method::kernel_stack:
    case Method::count_only:
      break;
  }
  if (situation.policy == StopPolicy::never || !situation.attachable) {
    return "counted without a stack, since it may not be stopped";
  }
  return fmt::format("counted without its own stack, since a stop could {}", risk_words(situation));
}

}  // namespace hotstack
