#include <fmt/format.h>

#include "formats/graph/tree.h"
#include "formats/graph/tree_labels.h"
#include "formats/printable.h"
#include "formats/text/page.h"

namespace hotstack {
namespace {

constexpr size_t kDotLabelColumns = 80;

// Graphviz reads escapes and entities in a string, and refuses a piece of over 16 KiB.
std::string dot_string(std::string_view bytes) {
  constexpr size_t kPiece = 2000;
  std::string text = "\"";
  size_t piece = 0;
  for (const char c : printable(bytes)) {
    if (++piece > kPiece && (c & 0xc0) != 0x80) {
      text += "\" +\n\"";
      piece = 0;
    }
    if (c == '"' || c == '\\') text += '\\';
    text += c;
    if (c == '&') text += "amp;";
  }
  return text + '"';
}

// `first_node` and `first_set` count those of the trees before it.
void write_dot_tree(const MergedTree& tree, size_t first_node, size_t first_set,
                    std::ostream& out) {
  std::string label;
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    const MergedTree::Node& node = tree.nodes[i];
    const std::string name = printable(node.label);
    const std::string shown = shorten_name(name, kDotLabelColumns);
    out << fmt::format("    n{} [label={}, fillcolor=\"#{:06x}\"{}];\n", first_node + i,
                       dot_string(shown), colour_of_set(first_set + node.set),
                       shown == name ? "" : ", tooltip=" + dot_string(name));
    if (i == 0) continue;
    std::string tooltip;
    if (i == 1 || node.set != tree.nodes[i - 1].set) {
      const std::vector<MemberId> ids = tree.ids(node.set);
      label = id_label(ids, kRangesShown);
      if (const std::string whole = id_label(ids); whole != label) {
        tooltip = fmt::format(", tooltip={}", dot_string(whole));
      }
    }
    out << fmt::format("    n{} -> n{} [label={}{}];\n", first_node + node.parent, first_node + i,
                       dot_string(label), tooltip);
  }
}

}  // namespace

void write_dot(const Profile& profile, const View& view, const Screen& /*screen*/,
               std::ostream& out) {
  out << "digraph hotstack {\n"
         "  graph [fontname=\"sans-serif\", ranksep=0.2];\n"
         "  node [shape=box, style=filled, fontname=\"sans-serif\", fontsize=11, height=0.25];\n"
         "  edge [fontname=\"sans-serif\", fontsize=9, arrowsize=0.6];\n";
  const std::vector<MergedTree> trees = merged_trees(profile, view);
  size_t nodes = 0;
  size_t sets = 0;
  for (const MergedTree& tree : trees) {
    out << fmt::format("  subgraph cluster_{} {{\n    label={};\n    color=gray;\n",
                       describe(tree.kind), dot_string(tree_title(trees, tree)));
    write_dot_tree(tree, nodes, sets, out);
    out << "  }\n";
    nodes += tree.nodes.size();
    sets += tree.sets.size();
  }
  out << "}\n";
}

}  // namespace hotstack
