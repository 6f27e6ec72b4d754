#include "record/worker/worker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <set>
#include <system_error>
#include <thread>

#include "capture/ptrace/entry_hold.h"
#include "os/limits/inherited.h"
#include "os/limits/own_limits.h"
#include "os/seccomp.h"
#include "os/tasks/forked.h"
#include "os/tasks/scheduling.h"
#include "os/verbose.h"
#include "record/guest/job_control.h"
#include "record/guest/memory_keeper.h"
#include "record/worker/command.h"
#include "record/worker/request_handler.h"
#include "target/user_namespace.h"

namespace hotstack {
namespace {

constexpr int kRoundMilliseconds = 160;
// While the sampler may be stuck in a call, every round costs ticks or delays the end.
constexpr int kWaryRoundMilliseconds = 40;
// At first the front has most to take in, and a short recording should not wait for that.
constexpr int kEarlyRoundMilliseconds = 20;
constexpr Nanos kEarly = std::chrono::milliseconds(500);
constexpr int kBusyRoundMilliseconds = 3;
// After the end, how long the sampler may take, and how long stops that are under way may.
constexpr Nanos kSamplerGrace = std::chrono::milliseconds(1200);
constexpr Nanos kStopGrace = std::chrono::milliseconds(200);
constexpr Nanos kLongestEntryHold = std::chrono::seconds(20);
constexpr uint64_t kLargestThreadStack = 9 << 20;
constexpr size_t kMostUnsent = 64 << 20;

// No signal but SIGKILL and SIGSTOP may end or halt us while we hold a thread. The faults stay
// open, for WatchedThread.
void block_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGILL}) sigdelset(&signals, fault);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
}

Fd open_signals() {
  // A tracer is sent SIGCHLD for every stop, unless it says this.
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  action.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  return Fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

void close_inherited(const Fd& socket, const std::vector<Target>& targets) {
  std::set<int> kept = {socket.get()};
  for (const Target& target : targets) kept.insert(target.dir.fd());
  close_all_but(kept);
  for (int standard = 0; standard < 3; ++standard) {
    if (::open("/dev/null", O_RDWR) < 0) eventfd(0, EFD_NONBLOCK);
  }
}

// The worker's main thread. It touches nothing of a target's, so it is always there to keep the
// deadlines, to replace stuck threads and to pass messages on.
class Supervisor {
 public:
  Supervisor(Front front, Fd socket, std::vector<Target> targets, const RecordOptions& options,
             const Share& share, const Outset& outset, pid_t command, Outbox& outbox,
             StandingTracer* standing_tracer, EntryHold hold)
      : front_(front.pid),
        follows_job_(front.controls_job),
        socket_(std::move(socket)),
        start_(outset.start),
        command_(command),
        unattended_(options.unattended),
        hold_(hold),
        awaits_probes_(!options.probes.requests.empty()),
        outbox_(outbox),
        share_(share),
        memory_(share, front_, unattended_, outbox),
        stopper_(standing_tracer),
        namer_(outbox, options),
        facts_(outbox, start_, [this] { eventfd_write(wake_.get(), 1); }),
        sampler_(options, outset, std::move(targets), outbox, stopper_, namer_, facts_),
        sampler_thread_([this] {
          sampler_.run();
          announce(sampled_);
        }) {
    if (options.duration > Nanos{}) end_ = start_ + options.duration;
    if (unattended_) facts_.go_easy();
  }

  [[noreturn]] void run() {
    wake_promptly();
    for (;;) {
      sampler_thread_.check();
      stopper_.check();
      namer_.check();
      facts_.check();
      mind_memory();
      const bool had_command = command_ != 0;
      advance();
      const bool front_stopped = front_is_stopped();
      if (front_stopped && follows_job_ && had_command) continue_front_with(front_, command_);
      outbox_.send(message::Heartbeat{});
      const size_t unsent = outbox_.flush(socket_);
      if (getppid() != front_ || (finished_ && command_ == 0 && unsent == 0)) leave();
      // Ctrl-Z on the front halts the sampling too, though between two ticks.
      sampler_.pause(unsent > kMostUnsent || requests_.stood_down() || front_stopped);
      wait(unsent > 0);
    }
  }

 private:
  void announce(std::atomic<bool>& fact) {
    fact = true;
    eventfd_write(wake_.get(), 1);
  }

  void end_sampling() {
    end_ = std::min(end_, Clock::now());
    sampler_.stop();
  }

  void mind_memory() {
    const MemoryKeeper::Verdict verdict = memory_.check();
    if (verdict == MemoryKeeper::Verdict::drop_caches) namer_.drop_caches();
    if (verdict != MemoryKeeper::Verdict::end_sampling || Clock::now() >= end_) return;
    outbox_.send(message::Failure{share_.blame_memory("the sampling was ended early")});
    end_sampling();
  }

  // A command whose probes cannot be had has not begun, and is not run.
  void start_when_probed() {
    const Sampler::Probes probes = sampler_.probes();
    const Instant now = Clock::now();
    if (probes == Sampler::Probes::pending && now < end_ && now - start_ < kLongestEntryHold)
      return;
    awaits_probes_ = false;
    if (probes == Sampler::Probes::refused && hold_.holds()) kill(command_, SIGKILL);
    hold_.release();
    StandingTracer* standing_tracer = stopper_.standing_tracer();
    if (standing_tracer != nullptr && command_ != 0 && probes != Sampler::Probes::refused)
      standing_tracer->attach_and_wait(command_);
    sampler_.go_ahead();
  }

  void advance() {
    if (awaits_probes_) start_when_probed();
    // The standing tracer may be the one to reap the command, and has its event ready before it
    // does.
    const auto ending = reap_children(command_);
    const bool command_ended = requests_.pass_on_events(command_) || ending;
    if (ending) outbox_.send(*ending);
    if (command_ended) {
      command_ = 0;
      end_sampling();
    }
    requests_.advance();
    if (!naming_ && (sampled_ || Clock::now() - kSamplerGrace > end_)) {
      naming_ = true;
      stopper_.close();
      if (StandingTracer* standing_tracer = stopper_.standing_tracer()) standing_tracer->detach();
      if (!sampled_) {
        outbox_.send(message::Warning{"the last tick was cut short, to end on time"});
        outbox_.send(message::SamplingEnded{end_ - start_});
      }
      facts_.finish();
      namer_.finish([this] { announce(named_); });
    }
    if (named_ && facts_.finished() && !std::exchange(finished_, true)) {
      memory_.report_losses();
      outbox_.send(message::Finished{});
    }
  }

  bool front_is_stopped() const {
    const auto stat =
        front_stat_ ? parse_stat(reread_line(*front_stat_).value_or("")) : std::nullopt;
    return stat && stat->state == 'T';
  }

  void wait(bool to_write) {
    const auto events = static_cast<short>((told_to_stop_ ? 0 : POLLIN) | (to_write ? POLLOUT : 0));
    std::array<pollfd, 3> watched = {
        {{socket_.get(), events, 0}, {signals_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    const bool wary = sampler_thread_.in_call() || (Clock::now() > end_ && !naming_);
    int round = wary ? kWaryRoundMilliseconds : kRoundMilliseconds;
    if (Clock::now() - start_ < kEarly || memory_.pressed()) round = kEarlyRoundMilliseconds;
    if (requests_.busy() || awaits_probes_) round = kBusyRoundMilliseconds;
    poll(watched.data(), watched.size(), finished_ ? kRoundMilliseconds * 2 : round);
    if ((watched[0].revents & (POLLHUP | POLLERR)) != 0) leave();
    if ((watched[0].revents & POLLIN) != 0 && !requests_.receive(socket_)) told_to_stop_ = true;
    for (signalfd_siginfo signal{};
         watched[1].revents != 0 && read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGCHLD && !unattended_) told_to_stop_ = true;
    }
    if (eventfd_t count = 0; watched[2].revents != 0) eventfd_read(wake_.get(), &count);
    if (told_to_stop_) end_sampling();
  }

  // Exiting lets every thread go, but a stop that ends by itself also hides its EINTR.
  [[noreturn]] void leave() {
    stopper_.close();
    const Instant deadline = Clock::now() + (finished_ ? Nanos{} : kStopGrace);
    while (!stopper_.settled() && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (StandingTracer* standing_tracer = stopper_.standing_tracer()) standing_tracer->unpark();
    _exit(0);
  }

  const pid_t front_;
  const bool follows_job_;
  const Fd socket_;
  const Result<Fd> front_stat_ = Fd::open("/proc/" + std::to_string(front_) + "/stat");
  const Fd signals_ = open_signals();
  const Fd wake_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  const Instant start_;
  Instant end_ = Instant::max();
  pid_t command_;
  const bool unattended_;
  EntryHold hold_;
  bool awaits_probes_;
  bool told_to_stop_ = false;
  bool naming_ = false;
  bool finished_ = false;
  std::atomic<bool> sampled_ = false;
  std::atomic<bool> named_ = false;

  Outbox& outbox_;
  const Share& share_;
  MemoryKeeper memory_;
  Stopper stopper_;
  Namer namer_;
  FactGatherer facts_;
  Sampler sampler_;
  RequestHandler requests_{outbox_, stopper_, sampler_, namer_};
  WatchedThread sampler_thread_;
};

}  // namespace

void run_worker(Front front, Fd socket, std::vector<Target> targets, const RecordOptions& options,
                const Share& share, const Outset& outset) {
  Outbox outbox;
  if (verbose_sink()) {
    verbose_sink() = [&outbox](const std::string& text) { outbox.send(message::Verbose{text}); };
  }
  try {
    block_signals();
    enter_user_namespace_of(targets);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    filtered_calls();  // it forks, which is best done before there are threads
    pid_t command = 0;
    EntryHold hold;
    StandingTracer* standing_tracer = nullptr;
    const auto start_standing_tracer = [&](pid_t first) {
      if (standing_tracer != nullptr || !(options.catch_crashes || options.catch_term)) return;
      standing_tracer = new StandingTracer({options.catch_crashes, options.catch_term, front.pid});
      if (first != 0) standing_tracer->attach_and_wait(first);
    };
    if (!options.command.empty()) {
      // Under Yama only an ancestor may trace, so the command and its orphans must be ours.
      prctl(PR_SET_CHILD_SUBREAPER, 1);
      command = start_command(options, [&](pid_t child) {
        options.probes.requests.empty() ? start_standing_tracer(child)
                                        : hold.attach(child, options.command[0]);
      });
      hold.run_to_entry();
      outbox.send(message::CommandStarted{command});
      outbox.flush(socket);
      if (auto dir = ProcDir::open(command)) targets.push_back({command, std::move(*dir)});
    }
    // What the terminal or a shell sends to the front's group must not reach us. From another group
    // of the same session, our exit could orphan the command's, and the kernel would hang that up.
    // Under job control we stay, with all signals blocked: a group that the command makes would
    // count as orphaned with its parent in another session, and could neither stop nor read.
    if (!front.controls_job) setsid();
    volunteer_for_oom_kill();
    prctl(PR_SET_NAME, "hotstack-worker");
    {
      const auto lock = standing_tracer != nullptr ? standing_tracer->keep_from_files()
                                                   : std::unique_lock<std::mutex>();
      close_inherited(socket, targets);
    }
    shape_worker(share, targets.size());
    start_standing_tracer(0);
    WatchedThread::contain_crashes();
    Fd kept = socket.duplicate().value_or({});
    // Never destroyed: its threads run until the process exits.
    (new Supervisor(front, std::move(kept), std::move(targets), options, share, outset, command,
                    outbox, standing_tracer, hold))
        ->run();
  } catch (const std::system_error& error) {
    // A stack that cannot be mapped gives the same error as a limit on processes.
    const std::string advice = address_space_left() < kLargestThreadStack
                                   ? limit_behind(Errno{ENOMEM})
                                   : "raise the limit on processes (ulimit -u), or run hotstack "
                                     "outside the target's cgroup";
    outbox.send(message::Failure{
        "cannot start the capture worker's threads: " + error.code().message() + "; " + advice});
  } catch (const CannotRun& error) {
    outbox.send(message::Failure{error.what(), error.status});
  } catch (const std::bad_alloc&) {
    outbox.send(message::Failure{"cannot start the capture worker: " + Errno{ENOMEM}.text()});
  } catch (const std::exception& error) {
    outbox.send(message::Failure{error.what()});
  }
  outbox.send(message::Finished{});
  outbox.flush(socket);
  _exit(1);
}

}  // namespace hotstack
