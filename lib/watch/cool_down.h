#pragma once

#include <map>
#include <string>

#include "os/clock.h"

namespace hotstack {

// Keeps a trigger quiet after it has fired. The time doubles while the trigger keeps coming back,
// so that one which flaps for a week leaves some twenty incidents.
class CoolDown {
 public:
  explicit CoolDown(Nanos first) : first_(first) {}

  // Whether `key` may fire at `now`. If so, that counts as its firing.
  bool admit(const std::string& key, Instant now);

 private:
  struct Quiet {
    Instant until;
    Nanos length{};
  };

  Nanos first_;
  std::map<std::string, Quiet> quiet_;
};

}  // namespace hotstack
