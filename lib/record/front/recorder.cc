#include "record/front/recorder.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "os/gvisor.h"
#include "os/limits/inherited.h"
#include "os/limits/own_limits.h"
#include "os/tasks/signals.h"
#include "os/verbose.h"
#include "record/protocol/wire.h"
#include "record/worker/command.h"
#include "record/worker/worker.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestSilence = std::chrono::seconds(1);
constexpr int kMostWorkersLost = 3;

}  // namespace

Recorder::Recorder(std::vector<Target> targets, RecordOptions options)
    : targets_(std::move(targets)),
      options_(std::move(options)),
      share_(targets_, options_),
      builder_(options_.dump || options_.probes.alone ? 0 : options_.rate, options_.period(),
               read_clock(CLOCK_REALTIME).value_or(Nanos{})) {
  options_.most_stops = std::min(options_.most_stops, share_.most_stops());
  if (runs_under_gvisor()) {
    options_.stops = StopPolicy::never;
    failures_.emplace_back(kNoStacksUnderGvisor);
  }
  if (share_.most_stops() == 0 && options_.stops != StopPolicy::never) {
    builder_.add(message::Warning{
        share_.blame_tasks("running threads are not stopped, and may lack stacks")});
  }
  if (share_.is_tight()) avoid_huge_pages();
  if (options_.command.empty()) {
    // With a command the front stands for the job, and its death would end a service or a
    // container.
    volunteer_for_oom_kill();
  } else {
    // If the worker dies, its command becomes our child.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    job_ = JobControl::of_terminal();
  }
  start_worker();
}

Recorder::~Recorder() {
  socket_.reset();
  // A thread that waits for FUSE can keep the worker from ever being gone.
  const Instant deadline = Clock::now() + std::chrono::milliseconds(250);
  while (worker_ != 0 && waitpid(worker_, nullptr, WNOHANG) == 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void Recorder::start_worker() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot create a socket for the capture worker: " + Errno{}.text());
  }
  socket_ = Fd(ends[0]);
  Fd theirs(ends[1]);
  const pid_t front = getpid();
  worker_ = fork();
  if (worker_ < 0) {
    worker_ = 0;
    throw Error("cannot start the capture worker: " + Errno{}.text() +
                "; raise the limit on processes, or run hotstack outside the target's cgroup");
  }
  if (worker_ == 0) {
    socket_.reset();
    run_worker({front, job_ && !options_.command.empty()}, std::move(theirs), std::move(targets_),
               options_, share_, {start_, stats().duration, stats().ticks});
  }
  received_.clear();
  caught_.clear();
  caught_taken_ = 0;
  silence_ = {};
}

int Recorder::longest_wait_ms() const {
  return job_ && !command_ending_ ? job_->interval_ms() : 200;
}

void Recorder::pump() {
  if (socket_ && !receive()) {
    lose_worker("died");
  } else if (socket_ && !finished_ && worker_is_silent()) {
    lose_worker("fell silent");
  }
  if (command_ != 0 && !command_ending_ && (workers_lost_ > 0 || !socket_)) {
    if (const auto ending = reap_children(command_)) take(*ending);
  }
  if (job_ && !command_ending_) job_->follow(command_);
}

void Recorder::share_interrupt_of_command() const {
  const bool under_shell = job_ && getsid(0) != getpid();
  if (!under_shell || !command_ending_ || command_ending_->signal != SIGINT) return;
  std::signal(SIGINT, SIG_DFL);
  const sigset_t interrupt = signal_set({SIGINT});
  sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
  raise(SIGINT);
}

void Recorder::note(const Ending& ending) {
  if (ending.pid == command_) {
    if (command_ending_) return;
    command_ending_ = ending;
    if (job_) job_->end(ending);
    // A worker that did not start the command does not know that this is the end.
    if (workers_lost_ > 0) stop();
  }
  if (options_.catch_crashes && is_crash_signal(ending.signal)) crashed_.push_back(ending);
}

void Recorder::note(const message::Hit& hit) {
  ++hit_count_;
  if (!options_.probes.alone) hits_.push_back(hit);
}

void Recorder::note(const message::ProbeNotice& notice) {
  (notice.fatal ? failures_ : notices_).push_back(notice.text);
  probe_failed_ = probe_failed_ || notice.fatal;
}

uint32_t Recorder::ask(Request::Kind kind, pid_t apart) {
  if (job_ && kind == Request::Kind::park) job_->set_parked(true);
  if (job_ && kind == Request::Kind::resume) job_->set_parked(false);
  const Request request{kind, ++requests_, caught_taken_, apart};
  send(socket_.get(), &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
  return request.number;
}

std::vector<Caught> Recorder::take_caught() {
  caught_taken_ += caught_.size();
  return std::exchange(caught_, {});
}

// False when the worker has closed its end.
bool Recorder::receive() {
  std::array<char, 1 << 16> buffer;
  ssize_t count = 0;
  // In portions, so that the caller gets to its signals however much there is.
  for (int portion = 0; portion < 64; ++portion) {
    count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
    silence_ = {};
    last_pump_ = Clock::now();
    received_.append(buffer.data(), count);
    std::string_view rest = received_;
    while (const auto message = take_message(rest)) take(*message);
    received_.erase(0, received_.size() - rest.size());
  }
  return true;
}

void Recorder::take(const Message& message) {
  std::visit(
      [&]<class Content>(const Content& content) {
        if constexpr (requires { builder_.add(content); }) builder_.add(content);
        if constexpr (std::is_same_v<Content, message::Failure>) {
          failures_.push_back(content.text);
          failure_status_ = content.status;
        }
        if constexpr (std::is_same_v<Content, message::Hit>) note(content);
        if constexpr (std::is_same_v<Content, message::ProbeNotice>) note(content);
        if constexpr (std::is_same_v<Content, message::CommandStarted>) command_ = content.pid;
        if constexpr (std::is_same_v<Content, Ending>) note(content);
        if constexpr (std::is_same_v<Content, Caught>) caught_.push_back(content);
        if constexpr (std::is_same_v<Content, message::Answered>) {
          answered_ = std::max(answered_, content.request);
        }
        if constexpr (std::is_same_v<Content, message::Progress>) progress_ = content.text;
        if constexpr (std::is_same_v<Content, message::Verbose>) verbose("{}", content.text);
        if constexpr (std::is_same_v<Content, message::SamplingEnded>) sampling_ = false;
        if constexpr (std::is_same_v<Content, message::Finished>) abandon();
      },
      message);
}

bool Recorder::worker_is_silent() {
  // Time during which we did not run ourselves does not count, nor does a wait for the exec.
  const Instant now = Clock::now();
  silence_ += std::min<Nanos>(now - std::exchange(last_pump_, now), kLongestSilence / 5);
  if (silence_ < kLongestSilence || (!options_.command.empty() && command_ == 0)) return false;
  const auto dir = ProcDir::open(worker_);
  return !dir || dir->status().value_or({}).state != 'R';
}

void Recorder::lose_worker(const std::string& how) {
  socket_.reset();
  if (finished_) return;
  // This also lets go of any thread that it holds.
  kill(std::exchange(worker_, 0), SIGKILL);
  builder_.add(message::Warning{with_limit_behind(
      Errno{ENOMEM},
      "hotstack's capture worker " + how + ", so some samples or names may be missing")});
  const bool time_is_up = options_.duration > Nanos{} && elapsed() >= options_.duration;
  const bool never_started = !options_.command.empty() && command_ == 0;
  if (++workers_lost_ > kMostWorkersLost || !sampling_ || stopping_ || time_is_up ||
      never_started || options_.dump) {
    abandon();
    return;
  }
  if (!std::exchange(options_.command, {}).empty()) {
    if (auto dir = ProcDir::open(command_)) targets_.push_back({command_, std::move(*dir)});
  }
  builder_.change_worker();
  try {
    start_worker();
  } catch (const Error&) {
    socket_.reset();
    abandon();
  }
}

void Recorder::stop() {
  stopping_ = true;
  shutdown(socket_.get(), SHUT_WR);
}

void Recorder::abandon() {
  stop();
  builder_.add(message::SamplingEnded{elapsed()});
  sampling_ = false;
  finished_ = true;
}

}  // namespace hotstack
