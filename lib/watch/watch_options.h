#pragma once

#include <string>
#include <vector>

#include "profile/ranks.h"
#include "record/options.h"
#include "watch/triggers.h"

namespace hotstack {

struct WatchOptions {
  RecordOptions record{.rate = 5, .children = true, .unattended = true};
  Nanos history = std::chrono::seconds(30);

  TriggerRules rules;
  std::vector<Nanos> timeouts;
  std::vector<std::string> checks;
  Nanos check_interval = std::chrono::seconds(5);
  uint64_t min_free = 64 << 20;

  std::string folder = "hotstack-incidents";
  bool save_always = false;
  Nanos cool_down = std::chrono::minutes(1);
  uint64_t most_incidents = 0;  // 0: no limit

  size_t cores = 0;
  RankSet core_ranks;
  Nanos hold{};
  std::string hook;
  bool kill = false;
  Nanos kill_after = std::chrono::seconds(10);
};

}  // namespace hotstack
