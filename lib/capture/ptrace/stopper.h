#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/ptrace/station.h"
#include "os/tasks/scheduling.h"

namespace hotstack {

// The stations of this process. Each stop that is under way has its own, so that a thread which is
// slow to stop delays no other.
class Stopper {
 public:
  explicit Stopper(StandingTracer* standing_tracer = nullptr) : standing_tracer_(standing_tracer) {}

  // Null without a standing attachment.
  StandingTracer* standing_tracer() const { return standing_tracer_; }
  // False if no station is free. Only one thread may call this.
  bool begin(const std::shared_ptr<Stop>& stop);
  // No more stations are made than this.
  void limit(size_t stations) { most_stations_ = std::min(most_stations_, stations); }
  bool can_stop() const { return most_stations_ > 0; }
  // When the next stops will be wanted.
  void expect(Instant time) { board_.next_stop_time = time; }
  // Refuses all further stops. If a thread is making the rest of a call for us, this waits a moment
  // for that, and then until the thread has its own registers back.
  void close();
  uint64_t calls_cut() const { return board_.calls_cut; }
  size_t stops_under_way() const;
  // Whether no thread is attached.
  bool settled() const { return stops_under_way() == 0; }
  // Replaces stuck readers. One thread calls this regularly.
  void check();

 private:
  StandingTracer* const standing_tracer_;
  StationBoard board_;
  size_t most_stations_ = 96 + 2 * usable_cpus();
  mutable std::mutex mutex_;
  std::vector<Station*> stations_;  // never destroyed: their threads cannot be made to return
  bool closed_ = false;
};

}  // namespace hotstack
