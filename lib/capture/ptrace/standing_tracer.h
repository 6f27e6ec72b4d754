#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "capture/caught.h"
#include "capture/owed_signal.h"
#include "capture/proc/sleeper.h"
#include "capture/ptrace/tracee.h"
#include "capture/ptrace/wait_breaker.h"
#include "os/proc/proc_dir.h"
#include "os/tasks/ending.h"
#include "os/tasks/semaphore.h"

namespace hotstack {

// The standing attachment: one thread that stays attached to a job, passes its signals on, and
// holds back those that are about to end a process. A signal is never taken out of the kernel, so
// it is delivered even if we are killed. Any thread may call; it lasts as long as the process.
class StandingTracer {
 public:
  struct Policy {
    bool crashes = false;
    bool term = false;
    pid_t front = 0;  // a SIGTERM from here has had its incident
  };
  struct Refused {
    pid_t pid = 0;
    pid_t tracer = 0;
  };
  using Event = std::variant<Caught, Ending, Refused>;
  // A thread that stands still.
  struct Halt {
    StoppedThread stopped;
    ThreadState state = ThreadState::running;  // before we halted it
    uint64_t serial = 0;
    bool astray = false;  // it faulted on its own program counter
  };
  // A brief halt, for a sample.
  struct BriefStop {
    Precautions precautions;
    std::atomic<bool> interrupted = false;
    Result<Halt> halt = Errno{ESRCH};
    Semaphore answered;
    bool was_answered = false;
    std::optional<CutCall> cut_call;  // from when it is to be resumed
    bool gives_call_up = false;
  };

  explicit StandingTracer(const Policy& policy);

  // The threads and processes that an attached thread starts are attached too.
  void attach(pid_t tid);
  void attach_and_wait(pid_t tid);
  // It changes when threads have to be attached anew.
  uint32_t epoch() const { return epoch_; }
  // Our process gets SIGCHLD when there is one that cannot wait.
  std::vector<Event> take_events();

  // Null while the standing tracer is detached. The thread stays halted until `end_brief_stop`.
  std::shared_ptr<BriefStop> begin_brief_stop(pid_t tid, Precautions precautions);
  void end_brief_stop(pid_t tid, const std::shared_ptr<BriefStop>& brief_stop);
  // Ends it as well, once the thread has made the rest of the call. As `Tracee::resume_call`.
  bool resume_call(pid_t tid, const std::shared_ptr<BriefStop>& brief_stop, CutCall call,
                   const std::atomic<Instant>& deadline);
  // For a thread that is held back, or stopped by job control.
  std::optional<Snapshot> snapshot_if_halted(const ThreadFiles& thread, const CopyPlan& plan) const;
  std::optional<Halt> halt_of(pid_t tid) const;
  std::vector<pid_t> held_processes() const;
  // Lets the signal through. That happens by itself when it has waited too long.
  void release(pid_t pid);

  // Detaches from everything.
  void detach() { give(Order::leave); }
  // The same, but the job is left stopped, and crashes wait, until `resume` or until we die.
  void detach_and_park() { give(Order::park); }
  bool standing() const { return standing_; }
  // A parked job goes on only when it is attached again, so that no crash is missed.
  void resume();
  // Ends a parking without attaching again.
  void unpark();

  // One thread calls this regularly.
  void check();
  // While the result lives, the standing tracer opens no file.
  std::unique_lock<std::mutex> keep_from_files() { return std::unique_lock(mutex_); }

 private:
  struct Traced {
    std::optional<Halt> halt;
    bool stopped = false;  // it waits for us to restart it
    int signal = 0;        // to be delivered then
    bool recurs = false;   // the instruction would raise it again
    bool doomed = false;   // its process has been reported, and was parked in mid-crash
    pid_t held_for = 0;    // a key of `holds_`
    std::shared_ptr<BriefStop> brief_stop;
    siginfo_t handled_fault{};    // the latest
    std::optional<bool> of_init;  // whether its process is the first of a pid namespace
  };
  struct Hold {
    Instant until;
    bool crash = false;
    bool released = false;
  };
  struct Attachment {
    pid_t tid = 0;
    bool doomed = false;
    int tries = 0;
  };
  struct Parked {
    ProcDir dir;
    bool crashed = false;
  };
  enum class Order { stand, leave, park };

  void start();
  void give(Order order);
  void run();
  bool attach_some();
  void serve(pid_t tid);
  void serve_cut_call(pid_t tid, Traced& thread);
  void end_holds();
  void wait_for_any();
  void poll_each();
  void handle(const siginfo_t& event);
  void note_end(const siginfo_t& event);
  bool hold_back(pid_t tid, Traced& thread, int signal);
  bool is_outsider(pid_t sender, const ProcStatus& receiver) const;
  void pass_on(pid_t tid, Traced& thread, int signal);
  void hold_other_threads(pid_t pid, pid_t tid);
  bool halt(pid_t tid, Traced& thread);
  void forget(pid_t tid, Errno why = Errno{ESRCH});
  void park();
  void pay_owed_signals();

  const Policy policy_;
  WaitBreaker breaker_;
  std::atomic<bool> standing_ = false;
  std::atomic<bool> seizing_ = false;
  std::atomic<uint32_t> epoch_ = 0;

  mutable std::mutex mutex_;  // never held in a call that can block
  Order order_ = Order::stand;
  std::map<pid_t, Traced> threads_;
  std::deque<Attachment> to_attach_;
  std::vector<pid_t> to_serve_;
  std::map<pid_t, Hold> holds_;                  // by process
  std::deque<std::vector<pid_t>> lately_ended_;  // each by its ids, from our pid namespace inward
  std::vector<Event> events_;
  std::map<pid_t, Parked> parked_;
  std::vector<OwedSignal> owed_crashes_;
  std::vector<OwedSignal> owed_continuations_;
  uint64_t halts_ = 0;
  size_t swept_size_ = 0;
};

// A Tracee's calls, for a thread that only the standing tracer can stop.
class StandingTracee {
 public:
  StandingTracee(StandingTracer& standing_tracer, pid_t tid, Precautions precautions);
  StandingTracee(const StandingTracee&) = delete;
  ~StandingTracee() { release(); }

  // False while the standing tracer is detached.
  explicit operator bool() const { return brief_stop_ != nullptr; }
  Errno interrupt(pid_t tid) const;
  Result<StoppedThread> await_stop() const;
  bool in_group_stop() const { return group_stop_; }
  bool resume_call(CutCall call, const std::atomic<Instant>& deadline) {
    return standing_tracer_.resume_call(tid_, brief_stop_, std::move(call), deadline);
  }
  bool release();

 private:
  StandingTracer& standing_tracer_;
  pid_t tid_;
  std::shared_ptr<StandingTracer::BriefStop> brief_stop_;
  mutable bool group_stop_ = false;
};

}  // namespace hotstack
