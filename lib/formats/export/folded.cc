#include "formats/export/folded.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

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
void write_folded_frame(const std::string& name, const char*& separator, std::ostream& out) {
  if (*separator == '\0' && name[0] == '#') out << '_';
  out << std::exchange(separator, ";") << name;
}

}  // namespace

void write_folded(const Profile& profile, const View& view, const Screen& /*screen*/,
                  std::ostream& out) {
  const Profile shown = apply_view(profile, view);
  Labeller labeller(shown, view);
  std::unordered_map<LabelId, std::string> names;
  for (const FoldedStack& stack : fold(shown, view, labeller)) {
    const char* separator = "";
    for (const LabelId label : stack.labels) {
      std::string& name = names[label];
      if (name.empty()) name = folded_name(labeller.text(label));
      write_folded_frame(name, separator, out);
    }
    out << ' ' << stack.count << '\n';
  }
}

void write_folded_diff(const Comparison& comparison, const View& /*view*/, const Screen& /*screen*/,
                       std::ostream& out) {
  std::vector<std::string> names;
  names.reserve(comparison.labels.size());
  for (const Label& label : comparison.labels) names.push_back(folded_name(label.text));
  for (const Comparison::Stack& stack : comparison.stacks) {
    const char* separator = "";
    for (const LabelId label : stack.labels)
      write_folded_frame(names[index_of(label)], separator, out);
    out << ' ' << stack.counts[0] << ' ' << stack.counts[1] << '\n';
  }
}

}  // namespace hotstack
