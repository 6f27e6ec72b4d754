#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "profile/thread.h"

namespace hotstack {

enum class FindingKind : uint8_t {
  spin,
  deadlock,
  contention,
  uninterruptible,
  stuck_fork,
  stopped,
  frozen,
  limit,
  memory_growth,
  outlier,
  crash,
  compiling,
  blocked,
  retry,
  descriptor_growth,
  task_growth,
  gc,
  leak,
  heap_damage,
};

// The kind as scripts see it: `stuck-fork`.
std::string_view describe(FindingKind kind);

// Something that is wrong with a process. Its evidence has one shape for all kinds, so that the
// formats show it without knowing the kind.
struct Finding {
  struct Fact {
    std::string name;  // a JSON key, with the unit where there is one: `cpu_percent`
    std::variant<int64_t, double, std::string> value;

    bool operator==(const Fact&) const = default;
  };
  struct Stack {
    std::string role;  // what the thread does in this finding: `holder`
    pid_t tid = 0;
    StackId stack{};  // in the profile that was analyzed, before any view

    bool operator==(const Stack&) const = default;
  };

  FindingKind kind = FindingKind::spin;
  pid_t pid = 0;
  std::vector<pid_t> tids;
  std::string text;  // a sentence or two; it quotes the target, so it may hold any bytes
  std::vector<Fact> facts;
  std::vector<Stack> stacks;
  // Indexes in Profile::processes, since pids repeat across hosts: that of `pid`, and for an
  // outlier the rest of its class.
  std::vector<uint32_t> processes;

  // For the chains that end in these threads, during the analysis: what they do, after "which".
  std::vector<const Thread*> stuck;
  std::string gist;

  bool operator==(const Finding&) const = default;
};

}  // namespace hotstack
