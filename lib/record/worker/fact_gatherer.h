#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "facts/process_watch.h"
#include "os/tasks/semaphore.h"
#include "os/tasks/watched_thread.h"
#include "record/protocol/outbox.h"

namespace hotstack {

// Reads each sampled process ten times a second, on a thread of its own, and sends the facts to
// the front. It reads less often where that would take over 2% of a CPU. It lasts as long as the
// process.
class FactGatherer {
 public:
  // `done` is called when the last reading is over.
  FactGatherer(Outbox& outbox, Instant start, std::function<void()> done)
      : outbox_(outbox), start_(start), done_(std::move(done)), thread_([this] { run(); }) {}

  // From any thread, once the front knows of process `index`. It is watched while the result lives.
  std::shared_ptr<ProcessWatch> watch(uint32_t index, std::shared_ptr<ProcessAccess> process,
                                      FactOptions options);
  // From the sampler of a dump, when it is done with the process that it named last. That can have
  // its last reading while the others are sampled.
  void hand_over(const std::shared_ptr<ProcessWatch>& watch);
  // Begins on those at once.
  void hurry() { wake_.post(); }

  // From the sampler: waits for a whole reading of each process. False if the deadline came first.
  bool read_all(Instant deadline);

  // These are for one supervising thread.
  // Reads twice a second at most, and for a fifth of the CPU time.
  void go_easy() { easy_ = true; }
  // Asks for a last reading.
  void finish();
  // Whether that is over, or has taken too long to wait for.
  bool finished() const { return finished_ || Clock::now() > deadline_; }
  // Replaces a stuck thread.
  void check() { thread_.check(); }

 private:
  struct Watched {
    uint32_t index = 0;
    std::weak_ptr<ProcessWatch> watch;
    bool sampled = false;  // for good, so that it needs no routine readings
  };

  void run();
  void read(const Watched& watched);
  void begin_round();

  Outbox& outbox_;
  const Instant start_;
  const std::function<void()> done_;
  std::mutex mutex_;
  std::deque<Watched> watched_;
  std::deque<Watched> handed_over_;
  std::atomic<bool> finishing_ = false;
  std::atomic<bool> finished_ = false;
  std::atomic<bool> easy_ = false;
  std::atomic<uint32_t> refresh_wanted_ = 0;
  std::atomic<uint32_t> refreshed_ = 0;
  Instant deadline_ = Instant::max();
  Semaphore wake_;
  Semaphore read_;  // posted when `refreshed_` rises

  // The thread's own, and its successors'.
  std::deque<Watched> round_;
  std::deque<Watched> unsettled_;
  int last_rounds_ = 0;
  uint32_t refreshing_ = 0;
  Nanos rest_ = std::chrono::milliseconds(30);
  Instant last_read_;
  Instant paid_until_;  // when the readings so far will have taken 2% of a CPU
  SetupReader setups_;
  const std::shared_ptr<Surroundings> around_ = std::make_shared<Surroundings>();
  WatchedThread thread_;
};

}  // namespace hotstack
