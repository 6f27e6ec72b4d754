#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/views/fold.h"

namespace hotstack {

// Two counts that add up along stacks: running and waiting, or before and after.
using FlameCounts = std::array<uint64_t, 2>;

struct FlameStack {
  std::span<const LabelId> labels;
  FlameCounts counts{};
  std::span<const uint32_t> guessed;  // see GuessedPlaces
};

// A flame graph as a stand-alone SVG picture. It needs no script to be read; with one, it zooms and
// searches. Its strings may hold any bytes.
struct FlameGraph {
  struct Paint {
    std::string colour;
    std::string figures;  // for the tooltip
  };
  struct Key {
    std::string colour;
    std::string meaning;
  };

  // What the two counts are, which decides how a search gives its share.
  enum class Counting { running_and_waiting, before_and_after, plain };

  std::string title;
  std::vector<std::string> notes;
  std::vector<std::string> alarms;
  std::vector<std::string> warnings;
  std::vector<Key> legend;
  bool reverse = false;    // stacks begin at their leaves
  bool by_thread = false;  // stacks begin with their threads
  Counting counting = Counting::plain;
  std::vector<FlameStack> stacks;          // those with the same first frames lie together
  std::array<double, 2> weights = {1, 1};  // the width that one of each count gives
  std::function<const std::string&(LabelId)> name;
  std::function<bool(LabelId)> is_marker;  // such as [truncated], which is no function
  std::function<Paint(std::string_view name, FlameCounts)> paint;

  // The <svg> element, which can also stand in a page.
  void write(std::ostream& out) const;
};

}  // namespace hotstack
