#pragma once

#include <cstdint>
#include <map>
#include <random>

#include "os/clock.h"
#include "record/protocol/messages.h"

namespace hotstack {

// Says when to sample. Time is cut into slots of one period, and a slot's tick falls at a random
// moment in it, so that ticks cannot lock on to a periodic target. A slot that has passed is never
// made up for, and slots are left out while the targets have lost too much time.
class Ticker {
 public:
  // The share of a CPU that sampling may take, as measured from inside.
  static constexpr double kBudget = 0.05;

  // `first` is the time, since `start`, from which there have been no ticks yet.
  Ticker(Instant start, Nanos period, Nanos first, double budget = kBudget);

  Instant due() const { return due_; }
  // The ticks that are left out before that one.
  uint64_t spared() const { return spared_; }
  // Call it once `due` has come. It settles when the next is due.
  message::Tick advance(Instant now);
  // Makes the next tick due at once.
  void hasten(Instant now);

  // Time that was taken from the targets: on one CPU, or on each.
  void charge(int cpu, Nanos cost) { costs_[cpu] += cost; }
  void charge_all(Nanos cost) { shared_cost_ += cost; }

 private:
  const Instant start_;
  const Nanos period_;
  const double budget_;
  uint64_t slot_;
  Instant due_;
  std::minstd_rand random_;
  uint64_t spared_ = 0;  // before `slot_`

  std::map<int, Nanos> costs_;
  Nanos shared_cost_{};
  Instant paid_until_{};
};

}  // namespace hotstack
