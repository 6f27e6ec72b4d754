#include "os/tasks/watched_thread.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "os/fd.h"
#include "os/proc/proc_text.h"

namespace hotstack {
namespace {

// A call that computes for this long is in an endless loop.
constexpr Nanos kMostCpuPerCall = std::chrono::seconds(60);

struct Replaced {};

bool wants_cpu(pid_t thread) {
  const auto stat =
      parse_stat(read_file("/proc/self/task/" + std::to_string(thread) + "/stat").value_or(""));
  return stat && stat->state == 'R';
}

// Lets the crash handler run after a stack overflow, which deeply nested input can cause.
class SignalStack {
 public:
  SignalStack() : memory_(new char[kSize]) {
    const stack_t stack{.ss_sp = memory_.get(), .ss_size = kSize};
    sigaltstack(&stack, &previous_);
  }
  ~SignalStack() { sigaltstack(&previous_, nullptr); }

 private:
  static constexpr size_t kSize = 64 << 10;
  std::unique_ptr<char[]> memory_;
  stack_t previous_{};
};

}  // namespace

struct WatchedThread::Incarnation {
  std::atomic<pid_t> id = 0;
  std::atomic<clockid_t> cpu_clock = 0;
  std::atomic<bool> finished = false;
  std::atomic<bool> crashed = false;

  std::mutex mutex;  // never held during a call
  Hazard* hazard = nullptr;
  uint64_t calls = 0;
  bool replaced = false;
};

thread_local WatchedThread::Incarnation* WatchedThread::current_ = nullptr;

WatchedThread::WatchedThread(std::function<void()> body) : body_(std::move(body)) { start(); }

void WatchedThread::start() {
  thread_ = std::make_shared<Incarnation>();
  call_ = 0;
  std::thread([self = thread_, body = body_] {
    const SignalStack signal_stack;
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    self->cpu_clock = clock;
    self->id = gettid();
    current_ = self.get();
    try {
      body();
      self->finished = true;
    } catch (const Replaced&) {
      // Its successor has taken over.
    }
  }).detach();
}

bool WatchedThread::in_call() const {
  const std::lock_guard lock(thread_->mutex);
  return thread_->hazard != nullptr;
}

bool WatchedThread::finished() const { return thread_->finished; }

pid_t WatchedThread::id() const { return thread_->id; }

void WatchedThread::check() {
  {
    const std::lock_guard lock(thread_->mutex);
    Hazard* hazard = thread_->hazard;
    if (hazard == nullptr) return;
    const Instant now = Clock::now();
    const Nanos cpu = read_clock(thread_->cpu_clock).value_or(cpu_);
    if (thread_->calls != call_) cpu_at_call_ = cpu;
    if (thread_->calls != call_ || cpu != cpu_) since_ = now;
    call_ = thread_->calls;
    cpu_ = cpu;

    const bool stalled = now - since_ >= hazard->patience_ && !wants_cpu(thread_->id);
    if (!stalled && !thread_->crashed && cpu - cpu_at_call_ < kMostCpuPerCall) return;
    thread_->replaced = true;
    ++hazard->stuck_;
    hazard->crashed_ = thread_->crashed.load();
    hazard->tripped_ = true;
  }
  start();
}

WatchedThread::Guard::Guard(Hazard& hazard) {
  // An inner call is covered by the outer one.
  if (current_ == nullptr || current_->hazard != nullptr) return;
  const std::lock_guard lock(current_->mutex);
  hazard_ = current_->hazard = &hazard;
  ++current_->calls;
}

WatchedThread::Guard::~Guard() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  if (hazard_ == nullptr) return;
  {
    const std::lock_guard lock(current_->mutex);
    current_->hazard = nullptr;
    if (!current_->replaced) return;
  }
  --hazard_->stuck_;
  ++hazard_->late_returns_;
  if (std::uncaught_exceptions() == 0) throw Replaced{};
  // The exception under way would be handled as if this thread were still in charge.
  for (;;) pause();
}

void WatchedThread::on_crash(int signal) {
  if (current_ == nullptr || current_->hazard == nullptr) {
    std::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  current_->crashed = true;
  for (;;) pause();
}

void WatchedThread::contain_crashes() {
  struct sigaction action {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) sigaction(signal, &action, nullptr);
}

}  // namespace hotstack
