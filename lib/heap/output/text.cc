#include <fmt/format.h>

#include "analyze/words.h"
#include "formats/printable.h"
#include "formats/text/findings.h"
#include "heap/output/outcome.h"

namespace hotstack::heap {
namespace {

constexpr size_t kMostRows = 15;

class TextReport {
 public:
  TextReport(const Outcome& outcome, const Screen& screen, std::ostream& out)
      : outcome_(outcome), report_(outcome.report), page_(screen, out) {}

  void print() {
    const Diagnosis diagnosis = diagnose(outcome_);
    print_verdict(diagnosis.verdict, page_);
    for (size_t i = 1; i < diagnosis.findings.size(); ++i) {
      page_.gap();
      print_finding(diagnosis.findings[i], page_);
    }
    print_totals();
    print_lost(true, "Leaked: nothing points to these");
    print_lost(false,
               "Perhaps leaked: no pointer to these was seen, but one could have been missed");
    if (outcome_.growth) print_growth(*outcome_.growth);
    print_groups();
  }

 private:
  void begin_table(const std::string& title) {
    page_.gap();
    page_.paragraph({{title, Ink::strong}}, 2);
    page_.line({{cells("bytes", "blocks", "each") + "content", Ink::faint}});
  }

  static std::string cells(const std::string& bytes, const std::string& blocks,
                           const std::string& sizes) {
    return fmt::format("  {:>10} {:>12} {:>15}  ", bytes, blocks, sizes);
  }

  void row(const std::string& lead, const Group& group, const std::string& remark = "") {
    constexpr size_t kLeastName = 30;
    const size_t taken = lead.size() + remark.size();
    std::string content = printable(group.content);
    if (page_.columns() > 0)
      content = shorten_name(content, std::max(page_.columns(), taken + kLeastName) - taken);
    page_.line({{lead}, {content, group.typed ? Ink::strong : Ink::plain}, {remark, Ink::faint}});
  }

  void rest(size_t groups, uint64_t bytes) {
    if (groups == 0) return;
    page_.line({{fmt::format("  {:>10}  in {}; -f json lists them", bytes_words(bytes),
                             counted(groups, "more group")),
                 Ink::faint}});
  }

  void print_totals() {
    const Totals& totals = report_.totals;
    const auto figure = [&](std::string_view name, uint64_t bytes, const std::string& remark) {
      page_.paragraph({{fmt::format("  {:<9}{:>10}  {}", name, bytes_words(bytes), remark)}}, 23);
    };
    page_.gap();
    page_.line({{fmt::format("Heap of {}, in {}",
                             process_words({.pid = report_.pid, .name = report_.name}),
                             counted(totals.arenas, "arena")),
                 Ink::strong}});
    std::string used = "in " + blocks_words(totals.blocks);
    if (totals.mapped_blocks > 0) {
      used += fmt::format(", of which {} with {} mapped apart",
                          grouped_digits(totals.mapped_blocks), bytes_words(totals.mapped_bytes));
    }
    figure("In use", totals.bytes, used);
    figure("Free", totals.free_bytes,
           totals.free_resident_bytes ? fmt::format("of which {} is in memory, and not given back",
                                                    bytes_words(*totals.free_resident_bytes))
                                      : "kept by malloc");
    if (totals.unread_bytes > 0)
      figure("Unread", totals.unread_bytes, "swapped out, changing, damaged or not malloc's");
    if (totals.anonymous_bytes)
      figure("Process", *totals.anonymous_bytes, "in memory, heap or not, without its files");
  }

  void print_lost(bool certain, const std::string& title) {
    size_t count = 0;
    uint64_t left_out = 0;
    for (const Lost& lost : report_.lost) {
      if (lost.certain != certain) continue;
      if (count++ == 0) begin_table(title);
      if (count > kMostRows) {
        left_out += lost.bytes();
        continue;
      }
      const Group& group = lost.group;
      row(cells(bytes_words(group.bytes), grouped_digits(group.blocks), sizes_words(group)), group,
          fmt::format(", as at {:#x}", lost.examples.at(0)));
      if (lost.held_blocks > 0) {
        page_.line({{cells(bytes_words(lost.held_bytes), grouped_digits(lost.held_blocks), "")},
                    {"  what only those lead to", Ink::faint}});
      }
    }
    rest(count - std::min(count, kMostRows), left_out);
  }

  void print_sources(const std::vector<Source>& sources) {
    constexpr size_t kMostStacks = 3;
    constexpr size_t kMostFrames = 12;
    const Profile& profile = outcome_.allocations.profile;
    const View view;
    const Labeller labeller(profile, view);
    OutlinePrinter printer(profile, page_, kMostFrames);
    for (size_t i = 0; i < std::min(sources.size(), kMostStacks); ++i) {
      page_.line(
          {{fmt::format("      {} seen to allocate that size:", counted(sources[i].calls, "call")),
            Ink::faint}});
      printer.forget();
      printer.print(evidence_outline(profile, view, labeller, {.stack = sources[i].stack}));
    }
  }

  void print_growth(const Growth& growth) {
    constexpr size_t kMostWithStacks = 3;
    const std::string title =
        fmt::format("Growth in {}, from {} to {}", duration_words(growth.span),
                    bytes_words(growth.from_bytes), bytes_words(report_.totals.bytes));
    if (growth.groups.empty()) {
      page_.gap();
      return page_.line({{title + ": nothing grew", Ink::strong}});
    }
    begin_table(title);
    uint64_t left_out = 0;
    for (size_t i = 0; i < growth.groups.size(); ++i) {
      const Grown& grown = growth.groups[i];
      if (i >= kMostRows) {
        left_out += grown.bytes;
        continue;
      }
      row(cells("+" + bytes_words(grown.bytes),
                (grown.blocks < 0 ? "-" : "+") + grouped_digits(std::abs(grown.blocks)),
                sizes_words(grown.group)),
          grown.group);
      if (i < kMostWithStacks && grown.bytes * 10 >= growth.groups[0].bytes)
        print_sources(grown.sources);
    }
    rest(growth.groups.size() - std::min(growth.groups.size(), kMostRows), left_out);
  }

  void print_groups() {
    if (report_.groups.empty()) return;
    begin_table("What fills it");
    uint64_t left_out = report_.totals.bytes;
    const size_t shown = std::min(report_.groups.size(), kMostRows);
    for (const Group& group : std::span(report_.groups).first(shown)) {
      left_out -= group.bytes;
      row(cells(bytes_words(group.bytes), grouped_digits(group.blocks), sizes_words(group)), group);
    }
    rest(report_.groups.size() - shown, left_out);
  }

  const Outcome& outcome_;
  const Report& report_;
  TextPage page_;
};

}  // namespace

void write_text(const Outcome& outcome, const Screen& screen, std::ostream& out) {
  TextReport(outcome, screen, out).print();
}

}  // namespace hotstack::heap
