#include "formats/graph/tree.h"

#include <fmt/format.h>

#include "formats/graph/tree_labels.h"
#include "formats/text/classes.h"

namespace hotstack {
namespace {

// Deeper forks would leave no room for the names, and give their level as a number.
constexpr size_t kMostGuides = 40;

// Only a fork indents, so a chain of calls reads straight down.
void print_tree(const MergedTree& tree, TextPage& page) {
  std::vector<std::string> labels;
  labels.reserve(tree.sets.size());
  for (uint32_t set = 0; set < tree.sets.size(); ++set) {
    labels.push_back(id_label(tree.ids(set), page.columns() == 0 ? SIZE_MAX : kRangesShown));
  }
  std::vector<size_t> levels(tree.nodes.size());
  std::vector<bool> goes_on;  // for each fork above, whether it has another branch to come
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    const MergedTree::Node& node = tree.nodes[i];
    const MergedTree::Node& parent = tree.nodes[node.parent];
    const bool branch = i > 0 && parent.children > 1;
    goes_on.resize(levels[node.parent]);
    if (branch) goes_on.push_back(!node.last);
    const size_t level = levels[i] = goes_on.size();
    std::string guides = level > kMostGuides ? fmt::format("(level {}) ", level) : "";
    for (size_t fork = level > kMostGuides ? level - 1 : 0; fork < level; ++fork) {
      const bool here = branch && fork + 1 == level;
      guides += here ? (node.last ? "└─ " : "├─ ") : (goes_on[fork] ? "│  " : "   ");
    }
    page.line({{guides, Ink::faint},
               {labels[node.set], i == 0 || node.set != parent.set ? Ink::hot : Ink::faint},
               {" " + node.label, node.interface ? Ink::strong : Ink::plain}});
  }
}

}  // namespace

void write_tree(const Profile& profile, const View& view, const Screen& screen, std::ostream& out) {
  TextPage page(screen, out);
  const std::vector<MergedTree> trees = merged_trees(profile, view);
  for (const MergedTree& tree : trees) {
    page.gap();
    page.line({{tree_title(trees, tree), Ink::strong}});
    print_tree(tree, page);
  }
  if (profile.processes.size() > 1) print_classes(profile, classify(profile, view), SIZE_MAX, page);
}

}  // namespace hotstack
