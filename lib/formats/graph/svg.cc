#include "formats/graph/svg.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/analyze.h"
#include "analyze/jobs/job_findings.h"
#include "analyze/words.h"
#include "formats/graph/flame.h"
#include "formats/text/notes.h"
#include "formats/text/summary.h"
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

// The first few of `texts`, and how many more there are.
std::vector<std::string> first_few(std::vector<std::string> texts, std::string_view noun) {
  constexpr size_t kMost = 4;
  if (texts.size() <= kMost) return texts;
  const size_t more = texts.size() - kMost;
  texts.resize(kMost);
  texts.push_back(fmt::format("… and {}.", counted(more, noun)));
  return texts;
}

bool tells_all_states(const Profile& profile) {
  return std::ranges::none_of(profile.threads, [](const Thread& thread) {
    return std::ranges::count(thread.runs, ThreadState::unknown, &Run::state) > 0;
  });
}

// In the graph, a rank's threads are known by its number.
void name_by_rank(Profile& profile) {
  const std::vector<MemberId> ids = process_ids(profile);
  for (Thread& thread : profile.threads) {
    const MemberId& id = ids[thread.process];
    if (id.kind == IdKind::rank) thread.name = fmt::format("rank {}: {}", id.number, thread.name);
  }
}

}  // namespace

void write_svg(const Profile& profile, const View& view, const Screen& /*screen*/,
               std::ostream& out) {
  std::vector<std::string> findings;
  for (Finding& finding : fold_alike(profile, analyze(profile, view))) {
    findings.push_back(std::move(finding.text));
  }
  Profile shown = apply_view(profile, view);
  name_by_rank(shown);
  FlameGraph graph{.title = profile_title(profile),
                   .notes = printed_lines([&](TextPage& page) {
                     page.line({{profile_subtitle(profile)}});
                     page.line({{filter_notice(profile, view, shown.samples())}});
                     print_notes(profile, shown, page);
                     print_cost(profile, page);
                   }),
                   .alarms = first_few(std::move(findings), "more finding"),
                   .warnings = first_few(profile.warnings, "more warning"),
                   .reverse = view.reverse,
                   .by_thread = view.by_thread};

  Labeller labeller(shown, view);
  const size_t functions = labeller.size();
  const std::vector<FoldedStack> stacks = fold(shown, view, labeller);
  uint64_t total = 0;
  uint64_t waiting = 0;
  for (const FoldedStack& stack : stacks) {
    graph.stacks.push_back(
        {stack.labels, {stack.count - stack.waiting, stack.waiting}, stack.guessed});
    total += stack.count;
    waiting += stack.waiting;
  }
  // The text report gives shares of the running samples, so those are told too where they differ.
  const bool mixed = waiting > 0 && waiting < total && tells_all_states(shown);
  if (mixed) graph.counting = FlameGraph::Counting::running_and_waiting;
  if (waiting > 0) graph.legend = {{"#faaa62", "mostly running"}, {"#a0c0f0", "mostly waiting"}};
  if (view.kernel) graph.legend.push_back({"#cab1eb", "kernel"});
  graph.name = [&](LabelId label) -> const std::string& { return labeller.text(label); };
  graph.is_marker = [&](LabelId label) { return index_of(label) >= functions; };
  graph.paint = [&](std::string_view name, FlameCounts counts) {
    const uint64_t count = counts[0] + counts[1];
    std::string figures =
        fmt::format("{}, {:.2f}%", samples_in_words(count), 100.0 * count / total);
    if (mixed && counts[0] > 0) {
      figures += fmt::format("; {:.2f}% of the running", 100.0 * counts[0] / (total - waiting));
    }
    return FlameGraph::Paint{colour_of_frame(name, counts[1] > counts[0]), figures};
  };
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  graph.write(out);
}

}  // namespace hotstack
