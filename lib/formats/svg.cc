#include "formats/svg.h"

#include <fmt/format.h>

#include "analyze/analyze.h"
#include "analyze/job_findings.h"
#include "formats/flame.h"
#include "formats/titles.h"

namespace hotstack {
namespace {

// The shade comes from the name, so that a function looks the same wherever it stands.
std::string colour_of_frame(std::string_view name, bool waiting) {
  uint32_t hash = 2166136261;
  for (const char c : name) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  const uint32_t shade = (hash >> 8) % 56;
  if (name == kTruncatedLabel || name == kNoStackLabel) return "#cccccc";
  if (name.ends_with("_[k]"))
    return fmt::format("rgb({},{},235)", 190 + shade / 2, 165 + shade / 2);
  if (waiting) return fmt::format("rgb({},{},240)", 135 + shade, 180 + shade / 2);
  return fmt::format("rgb(250,{},{})", 145 + shade, 85 + shade / 2);
}

}  // namespace

void write_svg(const Profile& profile, const View& view, const Screen& /*screen*/,
               std::ostream& out) {
  FlameGraph graph{.title = profile_title(profile),
                   .notes = {profile_subtitle(profile)},
                   .hanging = view.reverse};
  constexpr size_t kMostAlarms = 4;
  const std::vector<Finding> findings = fold_alike(profile, analyze(profile, view));
  for (size_t i = 0; i < std::min(findings.size(), kMostAlarms); ++i) {
    graph.alarms.push_back(findings[i].text);
  }
  if (findings.size() > kMostAlarms) {
    graph.alarms.push_back(fmt::format("… and {} more findings.", findings.size() - kMostAlarms));
  }

  const Profile shown = apply_view(profile, view);
  Labeller labeller(shown, view);
  const std::vector<FoldedStack> stacks = fold(shown, view, labeller);
  uint64_t total = 0;
  uint64_t waiting = 0;
  for (const FoldedStack& stack : stacks) {
    graph.stacks.push_back({stack.labels, {stack.count - stack.waiting, stack.waiting}});
    total += stack.count;
    waiting += stack.waiting;
  }
  if (total != profile.samples()) graph.notes[0] += "; the view keeps " + samples_in_words(total);
  if (waiting > 0) graph.legend = {{"#faaa62", "mostly running"}, {"#a0c0f0", "mostly waiting"}};
  if (view.kernel) graph.legend.push_back({"#cab1eb", "kernel"});
  graph.name = [&](LabelId label) -> const std::string& { return labeller.text(label); };
  graph.paint = [&](std::string_view name, FlameCounts counts) {
    const uint64_t count = counts[0] + counts[1];
    return FlameGraph::Paint{
        colour_of_frame(name, counts[1] > counts[0]),
        fmt::format("{}, {:.2f}%", samples_in_words(count), 100.0 * count / total)};
  };
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  graph.write(out);
}

}  // namespace hotstack
