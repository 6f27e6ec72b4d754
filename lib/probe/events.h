// What a Prober reports. Probes are numbered as in the options.
#pragma once

#include <sys/types.h>

#include <string>
#include <variant>
#include <vector>

#include "walk/events.h"

namespace hotstack::message {

struct Hit {
  uint32_t probe = 0;
  Nanos time{};
  pid_t pid = 0;
  pid_t tid = 0;
  pid_t inner_tid = 0;
  pid_t ancestor = 0;  // whose program it runs, if it was forked and has not been seen yet
  std::string thread;
  Sample sample;  // its stack and end
  uint64_t size = 0;
  uint64_t listed_as = 0;  // from 1; 0 if it is only counted
  std::vector<NamedValue> raw;
};

// It is sent again and again, with the times and losses since the one before.
struct ProbeSeen {
  uint32_t probe = 0;
  std::string name;
  bool writes = false;
  std::string module;
  bool partial = false;
  Nanos on{};
  Nanos off{};
  uint64_t lost = 0;
};

// What the user should hear of a probe at once.
struct ProbeNotice {
  std::string text;
  bool fatal = false;  // the recording ends, or has ended, without a result
};

}  // namespace hotstack::message

namespace hotstack {

using ProbeEvent = std::variant<message::Hit, message::ProbeSeen, message::ProbeNotice>;

}  // namespace hotstack
