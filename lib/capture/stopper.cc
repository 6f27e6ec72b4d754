#include "capture/stopper.h"

#include <algorithm>
#include <system_error>

#include "os/scheduling.h"

namespace hotstack {

bool Stopper::begin(const std::shared_ptr<Stop>& stop) {
  static const size_t most_stations = 96 + 2 * usable_cpus();
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  stop->sentry = sentry_;
  // Moving a station to another CPU costs more than a stop.
  const auto there = [&](const Station* s) { return s->idle() && s->cpu() == stop->cpu; };
  auto free = std::ranges::find_if(
      stations_, [&](const Station* s) { return there(s) && s->armed_for(stop->at); });
  if (free == stations_.end()) free = std::ranges::find_if(stations_, there);
  try {
    if (free == stations_.end() && stations_.size() < most_stations) {
      free = stations_.insert(free, new Station(next_beat_));
    }
  } catch (const std::system_error&) {
    // We may start no more threads: make do with those there are.
  }
  if (free == stations_.end()) free = std::ranges::find_if(stations_, &Station::idle);
  if (free == stations_.end()) return false;
  try {
    (*free)->begin(stop);
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

void Stopper::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

size_t Stopper::stops_under_way() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(stations_, &Station::attached);
}

void Stopper::check() {
  const std::lock_guard lock(mutex_);
  for (Station* station : stations_) station->check();
}

}  // namespace hotstack
