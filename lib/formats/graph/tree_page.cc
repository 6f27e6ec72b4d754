#include <fmt/format.h>

#include <algorithm>

#include "analyze/words.h"
#include "formats/graph/tree.h"
#include "formats/graph/tree_labels.h"
#include "formats/printable.h"

namespace hotstack {
namespace {

// Browsers nest elements only so deep, and take long over very many.
constexpr size_t kMostNested = 200;
constexpr size_t kMostPageRows = 20000;
constexpr size_t kMostPageClasses = 200;

std::string id_chip(std::span<const MemberId> ids, const std::string& style, bool with_whole) {
  const std::string label = id_label(ids, kRangesShown);
  const std::string whole = with_whole ? id_label(ids) : label;
  return fmt::format("<b{}{}>{}</b>", style,
                     whole == label ? "" : fmt::format(" title=\"{}\"", markup_text(whole)),
                     markup_text(label));
}

void write_page_classes(const Profile& profile, std::span<const ProcessClass> classes,
                        std::ostream& out) {
  out << "<ul class=\"classes\">\n";
  for (const ProcessClass& one : classes.first(std::min(classes.size(), kMostPageClasses))) {
    out << fmt::format("<li>{} {} in {} <small>{}</small></li>\n",
                       one.ids[0].kind == IdKind::rank ? "ranks" : "pids",
                       id_chip(one.ids, "", true), markup_text(one.place),
                       markup_text(representative_words(profile, one)));
  }
  if (classes.size() > kMostPageClasses) out << "<li><small>… -f tree shows all</small></li>\n";
  out << "</ul>\n";
}

// A branch can be folded, and what is below a library's interface starts out so.
void write_page_nodes(const MergedTree& tree, size_t first_set, std::ostream& out) {
  std::vector<size_t> depths(tree.nodes.size());  // the elements that are open below each node
  std::vector<bool> inside(tree.nodes.size());    // a library
  size_t open = 0;
  const auto close_to = [&](size_t depth) {
    for (; open > depth; --open) out << "</details>";
  };
  size_t left_out = 0;
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    const MergedTree::Node& node = tree.nodes[i];
    const MergedTree::Node& parent = tree.nodes[node.parent];
    depths[i] = depths[node.parent];
    if (depths[i] > kMostNested || i - left_out >= kMostPageRows) {
      ++left_out;
      continue;
    }
    close_to(depths[i]);
    const std::string style =
        fmt::format(" style=\"background:#{:06x}\"", colour_of_set(first_set + node.set));
    const std::string row = id_chip(tree.ids(node.set), style, i == 0 || node.set != parent.set) +
                            " " + markup_text(node.label) +
                            (node.guessed ? " <small>(guessed)</small>" : "");
    const bool door = node.interface && !inside[node.parent];
    inside[i] = node.interface || inside[node.parent];
    const bool branch = i > 0 && parent.children > 1;
    if (node.children > 0 && (branch || door)) {
      out << fmt::format("<details{}><summary>{}</summary>\n", door ? "" : " open", row);
      depths[i] = ++open;
    } else {
      out << fmt::format("<div{}>{}</div>\n", branch ? " class=\"twig\"" : "", row);
    }
  }
  close_to(0);
  if (left_out == 0) return;
  out << fmt::format("<div><small>… {}; -f tree shows all</small></div>\n",
                     counted(left_out, "more call"));
}

}  // namespace

void write_page_tree(const Profile& profile, const View& view, bool open, std::ostream& out) {
  if (profile.processes.size() < 2) return;
  const std::vector<ProcessClass> classes = classify(profile, view);
  const std::vector<MergedTree> trees = merged_trees(profile, view);
  open = open || (!trees.empty() && trees[0].kind == IdKind::rank);
  out << fmt::format(
      "<details id=\"merged\"{}><summary>Merged tree <small>{} in {}</small></summary><div>\n",
      open ? " open" : "", counted(profile.processes.size(), "process"),
      counted(classes.size(), "class"));
  write_page_classes(profile, classes, out);
  size_t sets = 0;
  for (const MergedTree& tree : trees) {
    out << fmt::format("<h3>{}</h3>\n", tree_title(trees, tree));
    write_page_nodes(tree, sets, out);
    sets += tree.sets.size();
  }
  out << "</div></details>\n";
}

}  // namespace hotstack
