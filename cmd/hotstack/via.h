#pragma once

#include <optional>
#include <string>

#include "command.h"
#include "hosts/gather.h"

namespace hotstack {

// --via: the same command on many hosts. There it runs inside the hidden command `answer`.
class Via {
 public:
  void declare(const Options& options);

  // Whether this hotstack is to ask others. Throws for options that have no use without --via.
  bool asks() const;
  // What to run, for a command that samples for `sampling_time`.
  GatherPlan plan(Nanos sampling_time) const;

  // Whether this hotstack is one of those that were asked.
  static bool answers();
  static void send(Profile profile);

 private:
  GatherPlan plan_;
  std::string program_;
  std::optional<Nanos> timeout_;
};

}  // namespace hotstack
