// Any read of a target can block for good: a page that never arrives, a lock held by a stuck exec,
// a dead file server. Parsing its files can crash. Such calls are made through `guarded`, on a
// WatchedThread: when one does not return, that thread is left behind and a new one carries on.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "os/clock.h"

namespace hotstack {

// One thing that calls can get stuck on. Callers look here, and keep away from it.
class Hazard {
 public:
  // A call is given up when it has neither returned nor used any CPU for `patience`.
  explicit Hazard(Nanos patience) : patience_(patience) {}

  // A call that was given up has still not returned.
  bool stuck() const { return stuck_ > 0; }
  // A call was given up at some time.
  bool tripped() const { return tripped_; }
  bool crashed() const { return crashed_; }
  // How many of those calls have returned after all.
  int late_returns() const { return late_returns_; }

 private:
  friend class WatchedThread;

  const Nanos patience_;
  std::atomic<int> stuck_ = 0;
  std::atomic<int> late_returns_ = 0;
  std::atomic<bool> tripped_ = false;
  std::atomic<bool> crashed_ = false;
};

// A thread that can be replaced while it is inside a guarded call. `body` is then run again from
// its start, so its state must live outside it, and be in order at every guarded call.
class WatchedThread {
 public:
  // The thread is never joined: `body` must own, or outlive, whatever it uses.
  explicit WatchedThread(std::function<void()> body);

  // Replaces the thread if it is stuck or has crashed. One other thread calls this regularly.
  void check();
  bool in_call() const;
  bool finished() const;
  pid_t id() const;

  // Turns a crash inside a guarded call into a stuck call. Once per process.
  static void contain_crashes();

  // Marks the calling thread as inside a guarded call. See `guarded`.
  class Guard {
   public:
    explicit Guard(Hazard& hazard);
    Guard(const Guard&) = delete;
    // Ends the thread, by an exception that only WatchedThread catches, if it has been replaced.
    ~Guard() noexcept(false);  // NOLINT(bugprone-exception-escape)

   private:
    Hazard* hazard_ = nullptr;
  };

 private:
  struct Incarnation;

  void start();
  static void on_crash(int signal);

  static thread_local Incarnation* current_;
  std::function<void()> body_;
  std::shared_ptr<Incarnation> thread_;
  // What `check` saw last, and since when.
  uint64_t call_ = 0;
  Nanos cpu_at_call_{};
  Nanos cpu_{};
  Instant since_;
};

// Returns `call(*owner)`. The call may outlast its thread's turn, so it must use nothing but
// `owner`, which holds `hazard`, and the caller's local variables.
template <class Owner, class Call>
auto guarded(const std::shared_ptr<Owner>& owner, Hazard& hazard, Call&& call) {
  const std::shared_ptr<Owner> kept = owner;  // NOLINT(performance-unnecessary-copy-initialization)
  std::optional<decltype(call(*kept))> result;
  {
    const WatchedThread::Guard guard(hazard);
    result.emplace(call(*kept));
  }
  return std::move(*result);
}

}  // namespace hotstack
