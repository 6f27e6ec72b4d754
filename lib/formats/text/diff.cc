#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/diff.h"
#include "formats/printable.h"
#include "formats/text/page.h"
#include "formats/titles.h"

namespace hotstack {
namespace {

struct FunctionChange {
  LabelId label{};
  Comparison::Counts self{};
  Comparison::Counts total{};
};

class DiffPrinter {
 public:
  DiffPrinter(const Comparison& comparison, const View& view, TextPage& page)
      : comparison_(comparison), view_(view), page_(page), functions_(count_functions()) {}

  // `sign` is 1 for what grew and -1 for what shrank. Returns whether there was any.
  bool print_functions(int sign) {
    const auto rows = largest(functions_, sign, 10, &FunctionChange::self);
    if (rows.empty()) return false;
    page_.gap();
    page_.line({{sign > 0 ? "Grew" : "Shrank", Ink::strong}});
    page_.line({{"     self   before   after     total   before   after  function", Ink::faint}});
    for (const FunctionChange* row : rows) {
      page_.line({change(row->self),
                  shares(row->self),
                  {" "},
                  change(row->total),
                  shares(row->total),
                  {"  " + name(row->label, 55)}});
    }
    return true;
  }

  bool print_stacks(int sign) {
    const auto stacks = largest(comparison_.stacks, sign, 3, &Comparison::Stack::counts);
    if (stacks.empty()) return false;
    page_.gap();
    page_.line({{sign > 0 ? "Stacks that grew" : "Stacks that shrank", Ink::strong}});
    for (const Comparison::Stack* stack : stacks) {
      const Comparison::Counts counts = stack->counts;
      page_.line({change(counts),
                  shares(counts),
                  {counts[0] == 0   ? "  new"
                   : counts[1] == 0 ? "  gone"
                                    : "",
                   Ink::strong}});
      const std::vector<LabelId> labels = leaf_first(*stack);
      constexpr size_t kMostFrames = 12;
      const size_t shown =
          view_.top || labels.size() <= kMostFrames + 1 ? labels.size() : kMostFrames;
      for (size_t i = 0; i < shown; ++i) page_.line({{"        " + name(labels[i], 8)}});
      if (shown == labels.size()) continue;
      page_.line({{fmt::format("        … {} more frames", labels.size() - shown), Ink::faint}});
    }
    return true;
  }

  bool marked_noise() const { return marked_noise_; }

 private:
  std::vector<LabelId> leaf_first(const Comparison::Stack& stack) const {
    std::vector<LabelId> labels = stack.labels;
    if (!view_.reverse) {
      std::ranges::reverse(labels);
    } else if (view_.by_thread) {
      std::rotate(labels.begin(), labels.begin() + 1, labels.end());
    }
    return labels;
  }

  std::vector<FunctionChange> count_functions() const {
    std::vector<FunctionChange> functions(comparison_.labels.size());
    for (uint32_t i = 0; i < functions.size(); ++i) functions[i].label = LabelId{i};
    // A function that recurses counts once for each stack.
    std::vector<const Comparison::Stack*> counted(functions.size());
    for (const Comparison::Stack& stack : comparison_.stacks) {
      const std::vector<LabelId> labels = leaf_first(stack);
      for (const size_t side : {0, 1})
        functions[index_of(labels[0])].self[side] += stack.counts[side];
      for (const LabelId label : labels) {
        if (std::exchange(counted[index_of(label)], &stack) == &stack) continue;
        for (const size_t side : {0, 1})
          functions[index_of(label)].total[side] += stack.counts[side];
      }
    }
    return functions;
  }

  template <class Row>
  std::vector<const Row*> largest(const std::vector<Row>& rows, int sign, size_t usual,
                                  Comparison::Counts Row::*counts) const {
    const auto size = [&](const Row* row) { return sign * comparison_.change(row->*counts); };
    std::vector<const Row*> chosen;
    for (const Row& row : rows) {
      if (size(&row) > 0) chosen.push_back(&row);
    }
    std::ranges::stable_sort(chosen, std::greater(), size);
    const size_t most = view_.top.value_or(usual);
    if (most != 0 && chosen.size() > most) chosen.resize(most);
    return chosen;
  }

  TextSpan change(Comparison::Counts counts) {
    const double points = 100 * comparison_.change(counts);
    const bool noise = points != 0 && comparison_.within_noise(counts);
    marked_noise_ = marked_noise_ || noise;
    const Ink ink = noise || points == 0 ? Ink::faint : points > 0 ? Ink::hot : Ink::cool;
    return {fmt::format("{:+8.1f}%{}", points, noise ? '~' : ' '), ink};
  }

  TextSpan shares(Comparison::Counts counts) const {
    return {fmt::format("{:7.1f}%{:7.1f}%", 100 * comparison_.share(counts, 0),
                        100 * comparison_.share(counts, 1))};
  }

  std::string name(LabelId label, size_t indent) const {
    std::string text = printable(comparison_.labels[label].text);
    if (page_.columns() <= indent + 10) return text;
    return shorten_name(std::move(text), page_.columns() - indent);
  }

  const Comparison& comparison_;
  const View& view_;
  TextPage& page_;
  std::vector<FunctionChange> functions_;
  bool marked_noise_ = false;
};

}  // namespace

void write_text_diff(const Comparison& comparison, const View& view, const Screen& screen,
                     std::ostream& out) {
  TextPage page(screen, out);
  page.paragraph({{comparison_title(comparison), Ink::strong},
                  {". Each figure is a share of its own profile."}},
                 0);
  DiffPrinter printer(comparison, view, page);
  bool changed = false;
  for (const int sign : {1, -1}) changed = printer.print_functions(sign) || changed;
  for (const int sign : {1, -1}) changed = printer.print_stacks(sign) || changed;
  page.gap();
  if (!changed) page.line({{"No stack grew or shrank."}});
  if (printer.marked_noise()) {
    page.paragraph(
        {{"~ marks a change that chance could explain, with this few samples.", Ink::faint}}, 0);
  }
}

}  // namespace hotstack
