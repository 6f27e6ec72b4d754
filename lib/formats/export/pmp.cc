#include "formats/export/pmp.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "formats/printable.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

// Scripts take the stack to be the second word of its line, and split it at the commas.
std::string pmp_name(std::string_view label) {
  std::string name = printable(label);
  std::erase(name, ' ');
  std::ranges::replace(name, ',', ';');
  return name.empty() ? "[unnamed]" : name;
}

}  // namespace

void write_pmp(const Profile& profile, const View& view, const Screen& /*screen*/,
               std::ostream& out) {
  View from_root = view;
  from_root.reverse = false;
  const Profile shown = apply_view(profile, view);
  Labeller labeller(shown, view);
  std::vector<FoldedStack> stacks = fold(shown, from_root, labeller);
  std::ranges::stable_sort(stacks, std::greater(), &FoldedStack::count);
  std::unordered_map<LabelId, std::string> names;
  for (FoldedStack& stack : stacks) {
    out << stack.count;
    std::ranges::reverse(stack.labels);
    char separator = ' ';
    for (const LabelId label : stack.labels) {
      std::string& name = names[label];
      if (name.empty()) name = pmp_name(labeller.text(label));
      out << std::exchange(separator, ',') << name;
    }
    out << '\n';
  }
}

}  // namespace hotstack
