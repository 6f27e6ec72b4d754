#include "capture/ptrace/stopper.h"

#include <algorithm>
#include <system_error>
#include <thread>

namespace hotstack {

bool Stopper::begin(const std::shared_ptr<Stop>& stop) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  stop->standing_tracer = standing_tracer_;
  // Moving a station to another CPU costs more than a stop.
  const auto there = [&](const Station* s) { return s->idle() && s->cpu() == stop->cpu; };
  auto free = std::ranges::find_if(
      stations_, [&](const Station* s) { return there(s) && s->armed_for(stop->at); });
  if (free == stations_.end()) free = std::ranges::find_if(stations_, there);
  try {
    if (free == stations_.end() && stations_.size() < most_stations_) {
      free = stations_.insert(free, new Station(board_));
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
  constexpr Nanos kGrace = std::chrono::milliseconds(300);
  std::unique_lock lock(mutex_);
  if (!std::exchange(closed_, true)) board_.closes = Clock::now() + kGrace;
  lock.unlock();
  while (board_.calls_resuming > 0 && Clock::now() < board_.closes.load() + kGrace) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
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
