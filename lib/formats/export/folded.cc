#include "formats/export/folded.h"

#include <algorithm>
#include <unordered_map>

#include "formats/printable.h"
#include "os/parse.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

std::string folded_name(std::string_view label) {
  std::string name = printable(trim(label));
  if (name.empty()) return "[unnamed]";
  std::ranges::replace(name, ';', ':');
  // flamegraph.pl takes a line that ends in two numbers for a difference of two profiles.
  const size_t last = name.find_last_not_of("0123456789.");
  if (last != std::string::npos && name[last] == ' ') name[last] = '_';
  return name;
}

// Some readers skip a line that begins with # as a comment.
void add_folded_frame(const std::string& name, std::string& line) {
  if (!line.empty() || name[0] == '#') line += line.empty() ? '_' : ';';
  line += name;
}

}  // namespace

void write_folded(const Profile& profile, const View& view, const Screen& /*screen*/,
                  std::ostream& out) {
  const Profile shown = apply_view(profile, view);
  Labeller labeller(shown, view);
  std::unordered_map<LabelId, std::string> names;
  for (const FoldedStack& stack : fold(shown, view, labeller)) {
    std::string line;
    for (const LabelId label : stack.labels) {
      std::string& name = names[label];
      if (name.empty()) name = folded_name(labeller.text(label));
      add_folded_frame(name, line);
    }
    out << line << ' ' << stack.count << '\n';
  }
}

void write_folded_diff(const Comparison& comparison, const View& /*view*/, const Screen& /*screen*/,
                       std::ostream& out) {
  std::vector<std::string> names;
  names.reserve(comparison.labels.size());
  for (const Label& label : comparison.labels) names.push_back(folded_name(label.text));
  for (const Comparison::Stack& stack : comparison.stacks) {
    std::string line;
    for (const LabelId label : stack.labels) add_folded_frame(names[index_of(label)], line);
    out << line << ' ' << stack.counts[0] << ' ' << stack.counts[1] << '\n';
  }
}

}  // namespace hotstack
