// What the findings about things that pile up share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analyze/findings/suspect.h"

namespace hotstack {

struct Growth {
  uint64_t from = 0;
  uint64_t to = 0;
  Nanos span{};

  double per_second() const { return static_cast<double>(to - from) / in_seconds(span); }
};

// If the counter rises steadily over the readings of the process, and by `least` or more.
std::optional<Growth> steady_growth(const Process& process, uint64_t (*counter)(const Usage&),
                                    double least);

// ` At that rate, the 1024 that ulimit -n allows are 13.2 s away.`; empty without a limit in sight.
std::string time_to_limit_words(const Process& process, Resource resource, double per_second);

// `, which runs mostly in track (a.rb:2)`, or else where it rests. The stack of an event lacks an
// interpreter's frames.
std::string usual_work_words(const Profile& profile, const Thread& thread);

}  // namespace hotstack
