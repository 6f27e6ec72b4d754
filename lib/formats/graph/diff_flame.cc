#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "formats/diff.h"
#include "formats/graph/flame.h"
#include "formats/printable.h"
#include "formats/titles.h"
#include "formats/web/html.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// `change` runs from -1, for a frame that is gone, to 1, for one that is new.
std::string colour_of_change(double change) {
  const double strength = std::pow(std::abs(change), 0.7);
  const auto toward = [&](int full) { return std::lround(232 + (full - 232) * strength); };
  return change > 0 ? fmt::format("rgb({},{},{})", toward(250), toward(105), toward(90))
                    : fmt::format("rgb({},{},{})", toward(95), toward(155), toward(245));
}

// Were widths those of one profile alone, what only the other has could not be seen.
void write_diff_graph(const Comparison& comparison, const View& view, std::ostream& out) {
  FlameGraph graph{.title = comparison_title(comparison),
                   .notes = {"A frame is as wide as the mean of its shares of the two profiles."},
                   .legend = {{colour_of_change(1), "new"},
                              {colour_of_change(0.3), "grew"},
                              {colour_of_change(0), "the same"},
                              {colour_of_change(-0.3), "shrank"},
                              {colour_of_change(-1), "gone"}},
                   .reverse = view.reverse,
                   .by_thread = view.by_thread,
                   .counting = FlameGraph::Counting::before_and_after,
                   .weights = {comparison.share({1, 1}, 0), comparison.share({1, 1}, 1)}};
  if (const std::string filters = filter_words(view); !filters.empty()) {
    graph.notes.push_back(filters + ". Shares are of the samples that are kept.");
  }
  for (const Comparison::Stack& stack : comparison.stacks) {
    graph.stacks.push_back({stack.labels, stack.counts, stack.guessed});
  }
  graph.name = [&](LabelId label) -> const std::string& { return comparison.labels[label].text; };
  graph.is_marker = [&](LabelId label) {
    const std::string& text = comparison.labels[label].text;
    return text == kTruncatedLabel || text == kNoStackLabel ||
           text == label_of_empty_stack(StackEnd::in_kernel);
  };
  graph.paint = [&](std::string_view /*name*/, FlameCounts counts) {
    const double before = comparison.share(counts, 0);
    const double after = comparison.share(counts, 1);
    return FlameGraph::Paint{colour_of_change((after - before) / (after + before)),
                             fmt::format("{:+.2f}%: from {:.2f}% to {:.2f}%",
                                         100 * (after - before), 100 * before, 100 * after)};
  };
  graph.write(out);
}

}  // namespace

void write_svg_diff(const Comparison& comparison, const View& view, const Screen& /*screen*/,
                    std::ostream& out) {
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  write_diff_graph(comparison, view, out);
}

void write_html_diff(const Comparison& comparison, const View& view, const Screen& /*screen*/,
                     std::ostream& out) {
  write_html_head(comparison_title(comparison), out);
  out << "<div class=\"picture\">\n";
  write_diff_graph(comparison, view, out);
  out << "</div>\n";
  std::ostringstream text;
  write_text_diff(comparison, view, {.columns = 160}, text);
  out << "<pre>";
  for (std::string_view rest = text.view(); !rest.empty();) {
    out << markup_text(take_until(rest, '\n')) << '\n';
  }
  out << "</pre>\n";
}

}  // namespace hotstack
