#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/views/pattern.h"
#include "watch/firing.h"
#include "watch/stall.h"

namespace hotstack {

// The triggers that are functions of the profile.
struct TriggerRules {
  struct Cpu {
    double share = 0;  // of one CPU
    Nanos length{};
  };
  struct Function {
    std::string expression;
    Pattern pattern;
  };

  std::vector<Cpu> cpu;
  std::vector<Nanos> stall;
  std::vector<uint64_t> resident;
  std::vector<Function> frames;

  bool empty() const { return cpu.empty() && stall.empty() && resident.empty() && frames.empty(); }
};

class Triggers {
 public:
  explicit Triggers(TriggerRules rules) : rules_(std::move(rules)), loads_(rules_.cpu.size()) {}

  // Takes ever later profiles of one recording, and returns the conditions that hold now.
  std::vector<Firing> check(const Profile& profile);
  // How often that is worth doing.
  Nanos interval() const;

 private:
  // One process's use of the CPU under one rule.
  struct Load {
    Usage latest;
    std::deque<std::pair<Nanos, double>> used;  // seconds until each time, without the peaks
  };

  void check_cpu(size_t rule, const Profile& profile, std::vector<Firing>& firings);

  TriggerRules rules_;
  std::vector<std::map<pid_t, Load>> loads_;  // by rule
  StallClock stall_;
  Nanos checked_{};
};

}  // namespace hotstack
