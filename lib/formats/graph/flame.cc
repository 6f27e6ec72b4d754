#include "formats/graph/flame.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "formats/fit_name.h"
#include "formats/json/json_writer.h"
#include "formats/printable.h"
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
// A taller picture hangs from its root, since its first screen would hold only its highest tips.
constexpr int kMostUprightHeight = 480;

struct FlameBox {
  LabelId label{};
  uint32_t row = 0;
  double start = 0;  // as shares of the whole width
  double width = 0;
  FlameCounts counts{};
  bool guessed = false;  // in any of its samples
};

size_t shared_frames(std::span<const LabelId> a, std::span<const LabelId> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

// Calls `visit` with each box, a callee before its caller.
template <class Visit>
void for_each_box(const FlameGraph& graph, double whole, const Visit& visit) {
  const auto share = [&](FlameCounts counts) {
    return (counts[0] * graph.weights[0] + counts[1] * graph.weights[1]) / whole;
  };
  std::vector<FlameBox> open;  // the counts of each are, so far, what lies to its left
  FlameCounts passed{};
  const auto close_down_to = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back()) {
      FlameBox& box = open.back();
      box.row = open.size();
      box.start = share(box.counts);
      box.counts = {passed[0] - box.counts[0], passed[1] - box.counts[1]};
      box.width = share(box.counts);
      visit(box);
    }
  };
  std::span<const LabelId> previous;
  for (const FlameStack& stack : graph.stacks) {
    close_down_to(shared_frames(std::exchange(previous, stack.labels), stack.labels));
    for (const LabelId label : stack.labels.subspan(open.size())) {
      open.push_back({.label = label, .counts = passed});
    }
    for (const uint32_t place : stack.guessed) open[place].guessed = true;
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

size_t columns_in(double pixels) {
  return static_cast<size_t>(std::max(0.0, pixels / kLetterWidth));
}

// Breaks `text` at spaces into lines that fit the picture; the third is cut short.
void add_wrapped(std::vector<std::pair<std::string, std::string_view>>& lines,
                 std::string_view text, std::string_view style) {
  const std::string whole = printable(text);
  std::string_view rest = whole;
  for (int i = 0; i < 2; ++i) {
    const std::string_view fits = first_columns(rest, columns_in(kGraphWidth));
    const size_t end = fits.rfind(' ');
    if (fits.size() == rest.size() || end == std::string_view::npos) break;
    lines.emplace_back(rest.substr(0, end), style);
    rest.remove_prefix(end + 1);
  }
  lines.emplace_back(fit_text(rest, columns_in(kGraphWidth)), style);
}

// Numbers the labels that the stacks have, so that the picture holds no other names.
struct FlameNames {
  explicit FlameNames(const FlameGraph& graph) {
    std::span<const LabelId> previous;
    for (const FlameStack& stack : graph.stacks) {
      const size_t shared = shared_frames(std::exchange(previous, stack.labels), stack.labels);
      for (const LabelId label : stack.labels.subspan(shared)) {
        if (numbers.try_emplace(label, labels.size()).second) labels.push_back(label);
      }
    }
  }

  std::vector<LabelId> labels;
  std::unordered_map<LabelId, int64_t> numbers;
};

// Every stack, drawn or not, so that a search counts them all. web/flame.js describes this.
void write_search_data(const FlameGraph& graph, const FlameNames& names, std::ostream& out) {
  std::ostringstream text;
  JsonWriter json(text, JsonWriter::Strings::text);
  json.object([&] {
    constexpr std::string_view kCountings[] = {"states", "sides", "plain"};
    json.key("counting").string(kCountings[index_of(graph.counting)]);
    json.key("byThread").boolean(graph.by_thread);
    json.key("names").array(names.labels, [&](LabelId label) { json.string(graph.name(label)); });
    json.key("markers").array(names.labels, [&](LabelId label) {
      if (graph.is_marker(label)) json.integer(names.numbers.at(label));
    });
    std::span<const LabelId> previous;
    json.key("stacks").array(graph.stacks, [&](const FlameStack& stack) {
      const size_t shared = shared_frames(std::exchange(previous, stack.labels), stack.labels);
      for (const uint64_t figure :
           {stack.counts[0], stack.counts[1], shared, stack.labels.size() - shared}) {
        json.natural(figure);
      }
      for (const LabelId label : stack.labels.subspan(shared))
        json.integer(names.numbers.at(label));
    });
  });
  out << "<metadata id=\"stacks\">" << markup_text(text.view()) << "</metadata>\n";
}

// The box of row 0 stands for all samples, and has no label.
void write_box(const FlameGraph& graph, const FlameNames& names, const FlameBox& box, int y,
               std::ostream& out) {
  const std::string name = box.row == 0 ? "all" : printable(graph.name(box.label));
  const FlameGraph::Paint paint = graph.paint(name, box.counts);
  const double x = kPictureMargin + box.start * kGraphWidth;
  const double width = box.width * kGraphWidth;
  const auto fit = graph.by_thread && box.row == 1 ? fit_text : fit_name;
  out << fmt::format(
      R"(<g class="frame{}" data-start="{}" data-width="{}" data-row="{}" data-name="{}">)"
      R"(<title>{} ({}{})</title>)"
      R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" rx="2" fill="{}"/>)"
      R"(<text x="{:.2f}" y="{}">{}</text></g>)"
      "\n",
      box.guessed ? " guessed" : "", box.start, box.width, box.row,
      box.row == 0 ? -1 : names.numbers.at(box.label), markup_text(name), paint.figures,
      box.guessed ? "; guessed" : "", x, y, width, kRowHeight - 1, paint.colour, x + 3, y + 12,
      markup_text(fit(name, columns_in(width - 6))));
}

void write_legend(const FlameGraph& graph, bool with_guessed, int y, std::ostream& out) {
  double x = kPictureMargin;
  const auto write_key = [&](const FlameGraph::Key& key, std::string_view style) {
    out << fmt::format(R"(<g class="{}"><rect x="{:.0f}" y="{}" width="12" height="12" fill="{}"/>)"
                       R"(<text class="note" x="{:.0f}" y="{}">{}</text></g>)"
                       "\n",
                       style, x, y - 10, key.colour, x + 16, y, markup_text(key.meaning));
    x += 32 + key.meaning.size() * kLetterWidth;
  };
  for (const FlameGraph::Key& key : graph.legend) write_key(key, "key");
  if (with_guessed) write_key({"#ccc", "guessed by a scan of the stack"}, "key guessed");
}

// A script fills it in, and keeps it on the screen.
void write_bar(int y, std::ostream& out) {
  out << fmt::format(R"(<g id="bar"><rect y="{0}" width="{1}" height="{2}" fill="#fff"/>)"
                     R"(<text id="search" class="button" x="10" y="{3}"/>)"
                     R"(<text id="reset" class="button" x="{4}" y="{3}" text-anchor="end"/>)"
                     R"(<text id="details" x="10" y="{5}"/></g>)"
                     "\n",
                     y, kPictureWidth, 2 * kRowHeight, y + 12, kPictureWidth - kPictureMargin,
                     y + kRowHeight + 12);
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
  for (const std::string& warning : warnings) add_wrapped(lines, warning, "caution");
  const int legend_y = 48 + static_cast<int>(lines.size()) * kRowHeight;
  const int bar_y = legend_y + 6;
  const int top = bar_y + 2 * kRowHeight;
  const int height = top + rows * kRowHeight + 10;
  const bool hanging = reverse || height > kMostUprightHeight;

  // Without a <title> of its own, Chromium looks for one again at each of the frames' titles.
  out << fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11">)"
      "\n<title>{2} – hotstack</title>\n<style>{3}</style>\n"
      R"(<rect width="100%" height="100%" fill="#fff"/><text class="title" x="10" y="24">{4}</text>)"
      "\n",
      kPictureWidth, height, markup_text(title), web::kFlameCss,
      markup_text(fit_text(printable(title), columns_in(800))));
  int y = 44 - kRowHeight;
  for (const auto& [text, style] : lines) {
    y += kRowHeight;
    out << fmt::format("<text class=\"{}\" x=\"10\" y=\"{}\">{}</text>\n", style, y,
                       markup_text(text));
  }
  write_legend(*this, std::ranges::any_of(boxes, &FlameBox::guessed), legend_y, out);
  out << fmt::format(
      R"(<text class="note" x="{}" y="{}" text-anchor="end">{} each function are its {}.</text>)"
      "\n<g id=\"frames\">\n",
      kPictureWidth - kPictureMargin, legend_y, hanging ? "Below" : "Above",
      reverse ? "callers" : "callees");
  const FlameNames names(*this);
  const auto y_of = [&](int row) { return top + (hanging ? row : rows - 1 - row) * kRowHeight; };
  if (!boxes.empty()) write_box(*this, names, {.width = 1, .counts = total}, y_of(0), out);
  for (const FlameBox& box : boxes) write_box(*this, names, box, y_of(box.row), out);
  out << "</g>\n";
  write_bar(bar_y, out);
  write_search_data(*this, names, out);
  out << "<script><![CDATA[\n"
      << web::kFitJs << web::kPatternJs << web::kFiguresJs << web::kFlameJs
      << "]]></script>\n</svg>\n";
}

}  // namespace hotstack
