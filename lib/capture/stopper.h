#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "capture/station.h"

namespace hotstack {

// The stations of this process. Each stop that is under way has its own, so that a thread which is
// slow to stop delays no other.
class Stopper {
 public:
  explicit Stopper(Sentry* sentry = nullptr) : sentry_(sentry) {}

  // Null without a standing attachment.
  Sentry* sentry() const { return sentry_; }
  // False if no station is free. Only one thread may call this.
  bool begin(const std::shared_ptr<Stop>& stop);
  // When the next stops will be wanted.
  void expect(Instant time) { next_beat_ = time; }
  // Refuses all further stops.
  void close();
  size_t stops_under_way() const;
  // Whether no thread is attached.
  bool settled() const { return stops_under_way() == 0; }
  // Replaces stuck readers. One thread calls this regularly.
  void check();

 private:
  Sentry* const sentry_;
  std::atomic<Instant> next_beat_{};
  mutable std::mutex mutex_;
  std::vector<Station*> stations_;  // never destroyed: their threads cannot be made to return
  bool closed_ = false;
};

}  // namespace hotstack
