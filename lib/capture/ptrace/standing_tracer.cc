#include "capture/ptrace/standing_tracer.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "arch/kernel_interface.h"
#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "os/seccomp.h"
#include "os/tasks/scheduling.h"

namespace hotstack {
namespace {

// WNOWAIT leaves a signal with its thread: taking the report would lose it if we were killed.
constexpr int kPeek = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
constexpr long kFollow = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

constexpr Nanos kLongestCrashHold = std::chrono::seconds(60);
constexpr Nanos kLongestTermHold = std::chrono::seconds(5);
// The other threads of a crashed process get no chance to exit before the signal has ended it.
constexpr Nanos kTimeToDie = std::chrono::milliseconds(500);

bool is_our_tracee(pid_t tid) {
  siginfo_t event{};
  return waitid(P_PID, tid, &event, kPeek | WNOHANG) == 0;
}

std::vector<pid_t> namespace_ids_of(pid_t tid) {
  const std::vector<pid_t> ids = parse_ids(line_after(read_proc_file(tid, "status"), "NSpid:"));
  return ids.empty() ? std::vector{tid} : ids;
}

bool mask_has(std::string_view status, std::string_view key, int signal) {
  return (number_after(status, key, 16).value_or(0) >> (signal - 1) & 1) != 0;
}

void nap(WaitBreaker& breaker, Nanos length) {
  const timespec time = to_timespec(length);
  breaker.call(SYS_nanosleep, {reinterpret_cast<long>(&time)});
}

void answer_brief_stop(StandingTracer::BriefStop& brief_stop,
                       const Result<StandingTracer::Halt>& halt) {
  if (std::exchange(brief_stop.was_answered, true)) return;
  brief_stop.halt = halt;
  brief_stop.interrupted = true;
  brief_stop.answered.post();
}

}  // namespace

void StandingTracer::run() {
  breaker_.bind_to_this_thread();
  run_ahead_of_others();
  for (;;) {
    breaker_.reset();
    std::unique_lock lock(mutex_);
    end_holds();
    for (const pid_t tid : std::exchange(to_serve_, {})) serve(tid);
    const auto is_in_use = [](const auto& entry) {
      const Traced& thread = entry.second;
      return thread.brief_stop && (thread.stopped || thread.brief_stop->cut_call);
    };
    if (order_ != Order::stand && std::ranges::none_of(threads_, is_in_use)) {
      if (order_ == Order::park) park();
      while (!threads_.empty()) forget(threads_.begin()->first, Errno{EINTR});
      to_attach_.clear();
      holds_.clear();
      standing_ = false;
      // The end of this thread detaches every tracee, and wakes none that sleeps.
      return;
    }
    // The supervisor may reap one of its own children before we hear of its end.
    if (threads_.size() > 2 * swept_size_ + 256) {
      std::erase_if(threads_,
                    [](const auto& t) { return !t.second.brief_stop && !is_our_tracee(t.first); });
      swept_size_ = threads_.size();
    }
    if (order_ == Order::stand && to_attach_.empty()) pay_owed_signals();
    const bool pressed = !holds_.empty() || !owed_continuations_.empty();
    lock.unlock();
    const bool more = attach_some();
    if (pressed || more) {
      poll_each();
    } else {
      wait_for_any();
    }
  }
}

// Returns whether any are left.
bool StandingTracer::attach_some() {
  std::unique_lock lock(mutex_);
  for (int count = 0; count < 256 && !to_attach_.empty(); ++count) {
    const pid_t tid = to_attach_.front().tid;
    lock.unlock();
    std::optional<long> result = -1;
    bool ours = is_our_tracee(tid);
    if (!ours && !filtered_calls().ptrace) {
      seizing_ = true;
      result = breaker_.call(SYS_ptrace, {PTRACE_SEIZE, tid, 0, kFollow});
      seizing_ = false;
      ours = is_our_tracee(tid);
    }
    lock.lock();
    const Attachment done = to_attach_.front();
    to_attach_.pop_front();
    if (ours) {
      threads_[tid].doomed |= done.doomed;
    } else if (!result) {
      to_attach_.push_back(done);
      break;
    } else if (const auto status = parse_status(read_proc_file(tid, "status"));
               status && !status->dead()) {
      // A thread that is exiting refuses too, and so does one that another profiler is sampling.
      if (done.tries < 3) {
        to_attach_.push_back({tid, done.doomed, done.tries + 1});
        break;
      }
      if (status->has_memory) events_.emplace_back(Refused{status->process, status->tracer});
    }
  }
  return !to_attach_.empty();
}

// Brings a thread into the state that is wanted of it.
void StandingTracer::serve(pid_t tid) {
  const auto known = threads_.find(tid);
  if (known == threads_.end()) return;
  Traced& thread = known->second;
  if (thread.brief_stop && thread.brief_stop->cut_call) return serve_cut_call(tid, thread);
  if (thread.brief_stop && !thread.stopped && !thread.brief_stop->interrupted &&
      !thread.brief_stop->precautions.still_safe()) {
    answer_brief_stop(*std::exchange(thread.brief_stop, nullptr), Errno{EINTR});
  }
  if (thread.brief_stop || thread.held_for != 0) {
    if (!thread.stopped && ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0) return forget(tid);
    if (thread.brief_stop) thread.brief_stop->interrupted = true;
    if (thread.brief_stop && thread.stopped) answer_brief_stop(*thread.brief_stop, *thread.halt);
    return;
  }
  if (!std::exchange(thread.stopped, false)) return;
  if (thread.halt->state == ThreadState::stopped) {
    ptrace(PTRACE_LISTEN, tid, nullptr, nullptr);
    return;
  }
  thread.halt.reset();
  pass_on(tid, thread, std::exchange(thread.signal, 0));
}

void StandingTracer::serve_cut_call(pid_t tid, Traced& thread) {
  if (!thread.stopped) {
    if (thread.brief_stop->gives_call_up) ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  } else if (thread.signal != 0 || thread.held_for != 0) {
    thread.brief_stop = nullptr;
    serve(tid);
  } else {
    thread.stopped = false;
    thread.halt.reset();
    thread.brief_stop->cut_call->begin_part();
  }
}

// Restarts a stopped thread, which may be forgotten afterwards.
void StandingTracer::pass_on(pid_t tid, Traced& thread, int signal) {
  // The kernel lets no fault kill the init of a pid namespace while that is traced.
  const auto would_be_dropped = [&] {
    siginfo_t info{};
    if (!thread.of_init.value_or(true) || ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0 ||
        info.si_code <= 0) {
      return false;
    }
    const std::string text = read_proc_file(tid, "status");
    const std::vector<pid_t> ids = parse_ids(line_after(text, "NStgid:"));
    thread.of_init = !ids.empty() && ids.back() == 1;
    return *thread.of_init && !mask_has(text, "SigCgt:", signal);
  };
  if (is_crash_signal(signal) && (thread.doomed || would_be_dropped())) {
    ptrace(PTRACE_DETACH, tid, nullptr, uintptr_t(signal));
    return forget(tid);
  }
  // Any stop uses an interrupt up.
  if ((thread.brief_stop && thread.brief_stop->interrupted) || thread.held_for != 0) {
    ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  }
  ptrace(PTRACE_CONT, tid, nullptr, uintptr_t(signal));
}

void StandingTracer::end_holds() {
  for (auto hold = holds_.begin(); hold != holds_.end();) {
    if (Clock::now() < hold->second.until) {
      ++hold;
      continue;
    }
    const bool last = hold->second.released || !hold->second.crash;
    for (auto& [tid, thread] : threads_) {
      if (thread.held_for != hold->first || (!last && thread.signal == 0)) continue;
      thread.held_for = 0;
      to_serve_.push_back(tid);
    }
    hold->second = {Clock::now() + kTimeToDie, true, true};
    hold = last ? holds_.erase(hold) : std::next(hold);
  }
}

void StandingTracer::wait_for_any() {
  siginfo_t event{};
  const auto result = breaker_.call(SYS_waitid, {P_ALL, 0, reinterpret_cast<long>(&event), kPeek});
  if (result == 0) {
    const std::lock_guard lock(mutex_);
    handle(event);
  } else if (result) {
    nap(breaker_, std::chrono::hours(1));
  }
}

// The report of a signal that is held back would hide all others from a wait for any thread.
void StandingTracer::poll_each() {
  const Instant began = Clock::now();
  bool found = false;
  std::unique_lock lock(mutex_);
  for (auto next = threads_.begin(); next != threads_.end();) {
    const pid_t tid = next->first;
    siginfo_t event{};
    if (waitid(P_PID, tid, &event, kPeek | WNOHANG) != 0) {
      forget(tid);
    } else if (event.si_pid != 0 && (event.si_code != CLD_TRAPPED || next->second.signal == 0)) {
      handle(event);
      found = true;
    }
    next = threads_.upper_bound(tid);
  }
  lock.unlock();
  if (!found)
    nap(breaker_, std::max<Nanos>(std::chrono::milliseconds(1), (Clock::now() - began) * 4));
}

void StandingTracer::handle(const siginfo_t& event) {
  if (event.si_code != CLD_TRAPPED) return note_end(event);
  const pid_t tid = event.si_pid;
  const int signal = event.si_status & 0xff;
  const int kind = event.si_status >> 8;
  Traced& thread = threads_[tid];
  thread.stopped = false;
  thread.halt.reset();
  if (thread.brief_stop && thread.brief_stop->cut_call) {
    CutCall& call = *thread.brief_stop->cut_call;
    if (signal == kSystemCallTrap && call.go_on()) return;
    // After another thread's exec, the id is the new program's.
    if (kind != PTRACE_EVENT_EXEC) call.end();
    thread.brief_stop = nullptr;
  }
  if (signal == kSystemCallTrap) return pass_on(tid, thread, 0);
  // These reports carry no signal. One must be out of the way if the thread is to stay, and the
  // kernel refuses all requests for a thread whose exec changed its id until the other is taken.
  if (siginfo_t taken{}; kind == PTRACE_EVENT_STOP || kind == PTRACE_EVENT_EXEC) {
    waitid(P_PID, tid, &taken, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
  }
  if (kind == PTRACE_EVENT_STOP) {
    if (!halt(tid, thread)) return;
    if (signal != SIGTRAP) thread.halt->state = ThreadState::stopped;
    const StoppedThread& stopped = thread.halt->stopped;
    if (thread.brief_stop && !thread.brief_stop->was_answered && signal == SIGTRAP &&
        thread.brief_stop->precautions.must_restart(stopped)) {
      restart_call(tid, stopped, 0);
    }
    return serve(tid);
  }
  if (unsigned long other = 0; kind != 0 && ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &other) == 0) {
    const auto other_tid = static_cast<pid_t>(other);
    if (kind == PTRACE_EVENT_EXEC) {
      thread.handled_fault = {};
      if (other_tid != tid) forget(other_tid);
    } else if (is_our_tracee(other_tid)) {
      threads_[other_tid];
    }
  }
  const bool reported = thread.doomed && is_crash_signal(signal);
  if (kind == 0 && !reported && hold_back(tid, thread, signal)) return serve(tid);
  pass_on(tid, thread, kind == 0 ? signal : 0);
}

void StandingTracer::note_end(const siginfo_t& event) {
  constexpr size_t kRemembered = 256;
  const pid_t tid = event.si_pid;
  // Only for the id of a process does this find the thread.
  if (tgkill(tid, tid, 0) == 0 || errno != ESRCH) {
    events_.emplace_back(Ending::of(event));
    if (policy_.term) lately_ended_.push_back(namespace_ids_of(tid));
    if (lately_ended_.size() > kRemembered) lately_ended_.pop_front();
    holds_.erase(tid);
  }
  forget(tid);
  // Its parent hears of it only now.
  siginfo_t taken{};
  waitid(P_PID, tid, &taken, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
}

// A job that ends one of its own processes, as `timeout` does, has had no warning.
// The sender's id is the one that it has in the receiver's pid namespace, and 0 if it has none
// there.
bool StandingTracer::is_outsider(pid_t sender, const ProcStatus& receiver) const {
  const size_t level = std::max<size_t>(receiver.namespace_ids.size(), 1) - 1;
  const auto is_sender = [&](const std::vector<pid_t>& ids) {
    return level < ids.size() && ids[level] == sender;
  };
  if (sender == 0) return true;
  if (std::ranges::any_of(lately_ended_, is_sender)) return false;
  if (level == 0) return sender != policy_.front && !threads_.contains(sender);
  return std::ranges::none_of(
      threads_, [&](const auto& entry) { return is_sender(namespace_ids_of(entry.first)); });
}

bool StandingTracer::hold_back(pid_t tid, Traced& thread, int signal) {
  const bool crash = policy_.crashes && is_crash_signal(signal);
  siginfo_t info{};
  if ((!crash && !(policy_.term && signal == SIGTERM)) ||
      ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0) {
    return false;
  }
  // For a fault that is blocked or ignored, the kernel has restored the default action by now.
  const std::string text = read_proc_file(tid, "status");
  const auto status = parse_status(text);
  if (!status || mask_has(text, "SigIgn:", signal)) return false;
  const bool handled = mask_has(text, "SigCgt:", signal);
  const bool was_sent = info.si_code <= 0;
  if (handled && is_fault(signal, info.si_code)) thread.handled_fault = info;
  if (crash ? handled : !is_outsider(info.si_pid, *status)) return false;

  const pid_t pid = status->process;
  const auto process =
      parse_status(pid == tid ? text : read_proc_file(pid, "status")).value_or(ProcStatus{});
  const pid_t own_id = process.own_id(pid);
  // The init of a pid namespace gets no signal that was sent to it, unless it has a handler.
  if (own_id == 1 && !handled && was_sent) return false;
  if (!halt(tid, thread)) return false;
  // A handler often ends by raising the signal again.
  if (was_sent && info.si_pid == own_id && thread.handled_fault.si_signo == signal) {
    info = thread.handled_fault;
  }
  thread.signal = signal;
  thread.recurs = !was_sent && is_fault(signal, info.si_code);
  thread.held_for = pid;
  const uint64_t pc = thread.halt->stopped.registers.pc().value;
  thread.halt->astray =
      thread.recurs && signal == SIGSEGV && reinterpret_cast<uintptr_t>(info.si_addr) == pc;
  if (const auto hold = holds_.find(pid); hold != holds_.end() && (hold->second.crash || !crash)) {
    return true;
  }
  holds_[pid] = {Clock::now() + (crash ? kLongestCrashHold : kLongestTermHold), crash};

  CaughtSignal details{.tid = tid, .code = info.si_code};
  if (is_fault(signal, info.si_code)) details.address = reinterpret_cast<uintptr_t>(info.si_addr);
  if (info.si_code <= 0) details.sender = info.si_pid;
  events_.emplace_back(Caught{pid, signal, details, pc});
  if (crash) hold_other_threads(pid, tid);
  kill(getpid(), SIGCHLD);
  return true;
}

// Left running, they would see a thread that does not answer, or exit as if all were well.
void StandingTracer::hold_other_threads(pid_t pid, pid_t tid) {
  const auto dir = ProcDir::open(pid);
  for (const pid_t other : dir ? dir->list_ids("task").value_or({}) : std::vector<pid_t>{}) {
    if (other == tid || !threads_.contains(other)) continue;
    threads_[other].held_for = pid;
    serve(other);
  }
}

// False if the thread has just been killed.
bool StandingTracer::halt(pid_t tid, Traced& thread) {
  const auto stopped = read_stopped(tid);
  if (!stopped) return false;
  Halt made{.stopped = *stopped, .serial = ++halts_};
  if (stopped->was_woken_in_call()) made.state = ThreadState::sleeping;
  thread.halt = made;
  thread.stopped = true;
  return true;
}

void StandingTracer::forget(pid_t tid, Errno why) {
  const auto gone = threads_.extract(tid);
  if (gone && gone.mapped().brief_stop) answer_brief_stop(*gone.mapped().brief_stop, why);
}

void StandingTracer::park() {
  for (const auto& [tid, thread] : threads_) {
    const auto status = parse_status(read_proc_file(tid, "status"));
    const bool was_stopped = thread.halt && thread.halt->state == ThreadState::stopped;
    if (!status || status->dead() || was_stopped || !is_our_tracee(tid)) continue;
    const pid_t pid = status->process;
    if (!parked_.contains(pid)) {
      auto dir = ProcDir::open(pid);
      auto continuation = dir ? OwedSignal::to_process(pid, SIGCONT) : dir.error();
      if (!continuation) continue;
      owed_continuations_.push_back(std::move(*continuation));
      parked_.emplace(pid, Parked{std::move(*dir)});
      kill(pid, SIGSTOP);
    }
    if (!is_crash_signal(thread.signal)) {
      if (thread.stopped) tgkill(pid, tid, SIGSTOP);
      continue;
    }
    parked_.at(pid).crashed = true;
    // Left pending, the signal would be delivered as soon as a debugger came and went.
    if (!thread.recurs) {
      auto crash = OwedSignal::to_thread(tid, thread.signal);
      if (!crash) continue;
      owed_crashes_.push_back(std::move(*crash));
    }
    ptrace(PTRACE_DETACH, tid, nullptr, uintptr_t(SIGSTOP));
  }
}

}  // namespace hotstack
