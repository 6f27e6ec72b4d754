// The words and colours that every form of the merged tree has in common.
#pragma once

#include <span>
#include <string>

#include "analyze/jobs/classes.h"
#include "analyze/jobs/merged_tree.h"

namespace hotstack {

// A list in a picture or on a terminal ends after this many ranges.
inline constexpr size_t kRangesShown = 4;

// `app, pid 4121 on node7`: the process to hand to a debugger.
std::string representative_words(const Profile& profile, const ProcessClass& one);
// `4 ranks`, or beside those `1 process without a rank`.
std::string tree_title(std::span<const MergedTree> trees, const MergedTree& tree);
// A light colour as 0xRRGGBB. Those of successive sets are far apart.
uint32_t colour_of_set(size_t set);

}  // namespace hotstack
