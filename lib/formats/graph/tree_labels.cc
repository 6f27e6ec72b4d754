#include "formats/graph/tree_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyze/words.h"
#include "formats/titles.h"

namespace hotstack {

std::string representative_words(const Profile& profile, const ProcessClass& one) {
  const Process& process = profile.processes[one.representative];
  return fmt::format("{}{}{}{}", process_title(process), process.host.empty() ? "" : " on ",
                     process.host, one.exited ? ", exited" : "");
}

std::string tree_title(std::span<const MergedTree> trees, const MergedTree& tree) {
  return counted(tree.members.size(), describe(tree.kind)) +
         (trees.size() > 1 && tree.kind == IdKind::pid ? " without a rank" : "");
}

uint32_t colour_of_set(size_t set) {
  // Steps of the golden angle go round the hues without coming back to one.
  const double hue = std::fmod(0.58 + 0.381966 * static_cast<double>(set), 1) * 6;
  const double depth = 70 + 25 * static_cast<double>(set / 8 % 3);
  uint32_t colour = 0;
  for (const int channel : {5, 3, 1}) {
    const double turn = std::fmod(channel + hue, 6);
    const double part = std::clamp(std::min(turn, 4 - turn), 0.0, 1.0);
    colour = colour << 8 | static_cast<uint32_t>(250 - depth * part);
  }
  return colour;
}

}  // namespace hotstack
