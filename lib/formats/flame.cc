#include "formats/flame.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/printable.h"
#include "formats/text_page.h"
#include "formats/web/assets.h"

namespace hotstack {
namespace {

// web/flame.js lays frames out again with the same figures.
constexpr double kPictureWidth = 1200;
constexpr double kPictureMargin = 10;
constexpr double kGraphWidth = kPictureWidth - 2 * kPictureMargin;
constexpr int kRowHeight = 17;
constexpr double kLetterWidth = 6.7;
// Browsers grow slow with more elements than this.
constexpr size_t kMostBoxes = 20000;

struct FlameBox {
  LabelId label{};
  uint32_t row = 0;
  double start = 0;  // as shares of the whole width
  double width = 0;
  FlameCounts counts{};
};

// Calls `visit` with each box, a callee before its caller.
template <class Visit>
void for_each_box(const FlameGraph& graph, double whole, const Visit& visit) {
  const auto share = [&](FlameCounts counts) {
    return (counts[0] * graph.weights[0] + counts[1] * graph.weights[1]) / whole;
  };
  std::vector<std::pair<LabelId, FlameCounts>> open;  // with what lies to the left of each
  FlameCounts passed{};
  const auto close_down_to = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back()) {
      const auto& [label, left] = open.back();
      const FlameCounts counts = {passed[0] - left[0], passed[1] - left[1]};
      visit(
          FlameBox{label, static_cast<uint32_t>(open.size()), share(left), share(counts), counts});
    }
  };
  for (const FlameStack& stack : graph.stacks) {
    size_t shared = 0;
    while (shared < std::min(open.size(), stack.labels.size()) &&
           open[shared].first == stack.labels[shared]) {
      ++shared;
    }
    close_down_to(shared);
    for (const LabelId label : stack.labels.subspan(shared)) open.emplace_back(label, passed);
    passed = {passed[0] + stack.counts[0], passed[1] + stack.counts[1]};
  }
  close_down_to(0);
}

// The widest boxes, from left to right and from the root on. `all` receives the number of all.
std::vector<FlameBox> widest_boxes(const FlameGraph& graph, double whole, size_t& all) {
  // Of equal widths the caller comes first, so that no box floats.
  const auto wider = [](const FlameBox& a, const FlameBox& b) {
    return std::tie(b.width, a.row, a.start) < std::tie(a.width, b.row, b.start);
  };
  std::vector<FlameBox> boxes;
  const auto thin_out = [&] {
    if (boxes.size() <= kMostBoxes) return;
    std::ranges::nth_element(boxes, boxes.begin() + kMostBoxes, wider);
    boxes.resize(kMostBoxes);
  };
  for_each_box(graph, whole, [&](const FlameBox& box) {
    ++all;
    boxes.push_back(box);
    if (boxes.size() == 4 * kMostBoxes) thin_out();
  });
  thin_out();
  std::ranges::sort(boxes, {}, [](const FlameBox& box) { return std::pair(box.start, box.row); });
  return boxes;
}

std::string fitted(const std::string& text, double pixels) {
  const auto columns = static_cast<size_t>(std::max(0.0, pixels / kLetterWidth));
  if (display_width(text) <= columns) return text;
  return columns < 3 ? "" : std::string(first_columns(text, columns - 1)) + "…";
}

// Breaks `text` at spaces into lines that fit the picture; the third is cut short.
void add_wrapped(std::vector<std::pair<std::string, std::string_view>>& lines,
                 std::string_view text, std::string_view style) {
  const std::string whole = printable(text);
  std::string_view rest = whole;
  for (int i = 0; i < 2; ++i) {
    const std::string_view fits =
        first_columns(rest, static_cast<size_t>(kGraphWidth / kLetterWidth));
    const size_t end = fits.rfind(' ');
    if (fits.size() == rest.size() || end == std::string_view::npos) break;
    lines.emplace_back(rest.substr(0, end), style);
    rest.remove_prefix(end + 1);
  }
  lines.emplace_back(fitted(std::string(rest), kGraphWidth), style);
}

void write_box(const FlameGraph& graph, const std::string& name, const FlameBox& box, int y,
               std::ostream& out) {
  const FlameGraph::Paint paint = graph.paint(name, box.counts);
  const double x = kPictureMargin + box.start * kGraphWidth;
  const double width = box.width * kGraphWidth;
  const auto columns = static_cast<size_t>(std::max(0.0, (width - 6) / kLetterWidth));
  // With little room, the start of a name says more than its two ends.
  const std::string shown =
      columns < 3 ? fitted(printable(name), width - 6)
                  : fitted(shorten_name(printable(name), std::max<size_t>(columns, 24)), width - 6);
  // The name ends where the last bracket of the title opens.
  out << fmt::format(
      R"(<g class="frame" data-start="{}" data-width="{}" data-row="{}"><title>{} ({})</title>)"
      R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" rx="2" fill="{}"/>)"
      R"(<text x="{:.2f}" y="{}">{}</text></g>)"
      "\n",
      box.start, box.width, box.row, markup_text(name), paint.figures, x, y, width, kRowHeight - 1,
      paint.colour, x + 3, y + 12, markup_text(shown));
}

void write_legend(const FlameGraph& graph, int y, std::ostream& out) {
  double x = kPictureMargin;
  for (const FlameGraph::Key& key : graph.legend) {
    out << fmt::format(R"(<circle cx="{:.0f}" cy="{}" r="6" fill="{}"/>)"
                       R"(<text class="note" x="{:.0f}" y="{}">{}</text>)"
                       "\n",
                       x + 6, y - 4, key.colour, x + 16, y, markup_text(key.meaning));
    x += 32 + key.meaning.size() * kLetterWidth;
  }
  out << fmt::format(R"(<text id="reset" class="button" x="{0}" y="{2}"/>)"
                     R"(<text id="search" class="button" x="{1}" y="{2}"/>)"
                     "\n",
                     kPictureWidth - 320, kPictureWidth - kPictureMargin, y);
}

}  // namespace

void FlameGraph::write(std::ostream& out) const {
  FlameCounts total{};
  for (const FlameStack& stack : stacks) {
    total = {total[0] + stack.counts[0], total[1] + stack.counts[1]};
  }
  size_t all = 0;
  const std::vector<FlameBox> boxes =
      widest_boxes(*this, total[0] * weights[0] + total[1] * weights[1], all);
  int rows = 1;
  for (const FlameBox& box : boxes) rows = std::max<int>(rows, box.row + 1);

  std::vector<std::pair<std::string, std::string_view>> lines;
  for (const std::string& note : notes) add_wrapped(lines, note, "note");
  if (boxes.empty()) add_wrapped(lines, "No sample to show.", "note");
  if (all > boxes.size()) {
    add_wrapped(lines, fmt::format("The {} narrowest frames are left out.", all - boxes.size()),
                "note");
  }
  for (const std::string& alarm : alarms) add_wrapped(lines, alarm, "alarm");
  const int legend_y = 48 + static_cast<int>(lines.size()) * kRowHeight;
  const int top = legend_y + 12;
  const int height = top + rows * kRowHeight + 28;

  out << fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11">)"
      "\n<style>{2}</style>\n"
      R"(<rect width="100%" height="100%" fill="#fff"/><text class="title" x="10" y="24">{3}</text>)"
      "\n",
      kPictureWidth, height, web::kFlameCss, markup_text(fitted(printable(title), 800)));
  int y = 44 - kRowHeight;
  for (const auto& [text, style] : lines) {
    y += kRowHeight;
    out << fmt::format("<text class=\"{}\" x=\"10\" y=\"{}\">{}</text>\n", style, y,
                       markup_text(text));
  }
  write_legend(*this, legend_y, out);
  const auto y_of = [&](int row) { return top + (hanging ? row : rows - 1 - row) * kRowHeight; };
  if (!boxes.empty()) write_box(*this, "all", {.width = 1, .counts = total}, y_of(0), out);
  for (const FlameBox& box : boxes) write_box(*this, name(box.label), box, y_of(box.row), out);
  out << fmt::format("<text id=\"details\" x=\"10\" y=\"{}\"/>\n", height - 10)
      << "<script><![CDATA[\n"
      << web::kFitJs << web::kFlameJs << "]]></script>\n</svg>\n";
}

}  // namespace hotstack
