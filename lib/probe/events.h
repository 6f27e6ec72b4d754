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
  bool listed = false;  // and not only counted
  std::vector<NamedValue> raw;
};

// It follows its hit, and the names of its places.
struct HitValues {
  uint32_t probe = 0;
  Nanos time{};
  pid_t tid = 0;
  std::vector<PlaceValues> places;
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

using ProbeEvent =
    std::variant<message::Hit, message::HitValues, message::ProbeSeen, message::ProbeNotice>;

}  // namespace hotstack
