// The merged tree and the classes of processes, for a terminal, Graphviz and the page.
#pragma once

#include <span>
#include <string>

#include "analyze/classes.h"
#include "analyze/merged_tree.h"
#include "formats/format.h"
#include "formats/text_page.h"

namespace hotstack {

// A list in a picture or on a terminal ends after this many ranges.
inline constexpr size_t kRangesShown = 4;

void write_tree(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);
void write_dot(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);
// A section of the HTML page, for a profile of several processes.
void write_page_tree(const Profile& profile, const View& view, bool open, std::ostream& out);

// The first `most` classes, a line each.
void print_classes(const Profile& profile, std::span<const ProcessClass> classes, size_t most,
                   TextPage& page);
// `app, pid 4121 on node7`: the process to hand to a debugger.
std::string representative_words(const Profile& profile, const ProcessClass& one);
// `4 ranks`, or beside those `1 process without a rank`.
std::string tree_title(std::span<const MergedTree> trees, const MergedTree& tree);
// A light colour as 0xRRGGBB. Those of successive sets are far apart.
uint32_t colour_of_set(size_t set);

}  // namespace hotstack
