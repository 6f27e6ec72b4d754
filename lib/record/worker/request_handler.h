#pragma once

#include <deque>
#include <optional>

#include "capture/ptrace/standing_tracer.h"
#include "record/sampler/sampler.h"

namespace hotstack {

// Carries out the front's requests, and tells it what the standing tracer sees. It belongs to the
// worker's supervising thread, and never waits.
class RequestHandler {
 public:
  RequestHandler(Outbox& outbox, Stopper& stopper, Sampler& sampler, Namer& namer)
      : outbox_(outbox), stopper_(stopper), sampler_(sampler), namer_(namer) {}

  // Takes what has come. False if the front has shut its side down.
  bool receive(const Fd& socket);
  // Returns whether `command` is among the processes that have ended.
  bool pass_on_events(pid_t command);
  void advance();
  // Whether `advance` should be called again soon.
  bool busy() const { return refresh_ != 0 || detaching_ != 0; }
  bool stood_down() const { return stood_down_; }

 private:
  void take(const Request& request);

  Outbox& outbox_;
  Stopper& stopper_;
  Sampler& sampler_;
  Namer& namer_;

  // The numbers of the requests that are under way, or 0.
  uint32_t refresh_ = 0;
  uint32_t detaching_ = 0;
  bool stood_down_ = false;
  std::deque<pid_t> caught_;  // and not released
  uint32_t released_ = 0;
  pid_t last_refused_ = 0;
};

}  // namespace hotstack
