#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// The one thing to know about a profile.
struct Verdict {
  enum class State : uint8_t { trouble, busy, idle, unclear };

  static constexpr size_t kLongest = 500;  // in bytes, and at most three sentences

  State state = State::unclear;
  std::string text;         // it quotes the target, so it may hold any bytes
  std::vector<pid_t> tids;  // of the threads that it is about

  bool operator==(const Verdict&) const = default;
};

// As scripts see it.
std::string_view describe(Verdict::State state);

// As much of `text` as a verdict may hold. Long names give way first, and then later sentences.
std::string fit_verdict(std::string text);

}  // namespace hotstack
