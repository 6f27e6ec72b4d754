#include "formats/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyze/words.h"
#include "formats/titles.h"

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

void print_classes(const Profile& profile, std::span<const ProcessClass> classes, size_t most,
                   TextPage& page) {
  if (classes.empty()) return;
  const bool ranked = classes[0].ids[0].kind == IdKind::rank;
  page.gap();
  page.line({{"Classes:", Ink::strong},
             {fmt::format(" {}, by {}, each with a process to debug", classes.size(),
                          ranked ? "rank" : "pid")}});
  for (const ProcessClass& one : classes.first(std::min(most, classes.size()))) {
    const bool apart = ranked && one.ids[0].kind != IdKind::rank;
    page.paragraph(
        {{apart ? " no rank: " : " "},
         {id_label(one.ids, page.columns() == 0 && most == SIZE_MAX ? most : kRangesShown),
          Ink::hot},
         {"  in " + one.place + "  "},
         {representative_words(profile, one), Ink::faint}},
        3);
  }
  if (classes.size() <= most) return;
  page.line(
      {{fmt::format(" … {} (-f tree shows all)", counted(classes.size() - most, "more class")),
        Ink::faint}});
}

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
