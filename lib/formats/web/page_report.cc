#include "formats/web/page_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/graph/tree.h"
#include "formats/printable.h"
#include "formats/text/findings.h"
#include "formats/text/groups.h"
#include "formats/text/notes.h"
#include "formats/text/summary.h"
#include "formats/titles.h"

namespace hotstack {
namespace {

constexpr size_t kMostPageWaits = 200;
constexpr size_t kMostStackRows = 200;

// Those after the first few are folded away, so that the graph stays on the first screen.
template <class Item, class Write>
void write_first_and_rest(const std::vector<Item>& items, std::string_view what, std::ostream& out,
                          const Write& write) {
  constexpr size_t kFirst = 3;
  const bool folds = items.size() > kFirst + 1;
  for (size_t i = 0; i < items.size(); ++i) {
    if (folds && i == kFirst) {
      out << fmt::format("<details class=\"rest\"><summary>{} more {}</summary>\n",
                         items.size() - i, what);
    }
    write(items[i]);
  }
  if (folds) out << "</details>\n";
}

class PageReport {
 public:
  PageReport(const Profile& whole, const Profile& shown, const View& view, std::ostream& out)
      : whole_(whole),
        shown_(shown),
        view_(view),
        ids_(process_ids(whole)),
        labeller_(shown, view),
        out_(out) {}

  void write(const Diagnosis& diagnosis) {
    const auto& [verdict, findings] = diagnosis;
    if (has_verdict(whole_, verdict) && (findings.empty() || findings[0].text != verdict.text)) {
      out_ << fmt::format("<p class=\"verdict\">{}</p>\n", markup_text(verdict.text));
    }
    if (whole_.processes.size() > 1) {
      write_lines("hint", [&](TextPage& page) { print_subject(whole_, page); });
    }
    write_lines("filters", [&](TextPage& page) {
      page.line({{filter_notice(whole_, view_, shown_.samples())}});
    });
    write_first_and_rest(findings, "findings", out_,
                         [&](const Finding& finding) { write_finding(finding); });
    write_first_and_rest(whole_.warnings, "warnings", out_, [&](const std::string& warning) {
      out_ << fmt::format("<p class=\"warning\">{}</p>\n", markup_text(warning));
    });
    write_lines("notes", [&](TextPage& page) { print_notes(whole_, shown_, page); });
    write_lines("hint", [&](TextPage& page) {
      print_running(page);
      print_cost(whole_, page);
    });
    write_page_tree(whole_, view_,
                    std::ranges::count(findings, FindingKind::outlier, &Finding::kind) > 0, out_);
    write_waits();
  }

 private:
  // The remark on crowding speaks of the samples in the heading before it.
  void print_running(TextPage& page) const {
    uint64_t samples = 0;
    for (const Thread& thread : shown_.threads) {
      for (const Run& run : thread.runs) {
        if (run.state == ThreadState::running) samples += run.count;
      }
    }
    for (const std::string& remark :
         printed_lines([&](TextPage& part) { print_crowding(whole_, samples, part); })) {
      page.line({{fmt::format("Running: {}.{}", samples_in_words(samples), remark)}});
    }
  }

  void write_lines(std::string_view style, const std::function<void(TextPage&)>& print) {
    const std::vector<std::string> lines = printed_lines(print);
    if (lines.empty()) return;
    out_ << fmt::format("<div class=\"{}\">", style);
    for (const std::string& line : lines) out_ << "<p>" << markup_text(line) << "</p>\n";
    out_ << "</div>\n";
  }

  void write_stack(const Outline& outline) {
    out_ << "<pre>";
    for (const std::string& line : printed_lines([&](TextPage& page) {
           OutlinePrinter(whole_, page, view_.top == 0 ? SIZE_MAX : kMostStackRows).print(outline);
         })) {
      out_ << markup_text(std::string_view(line).substr(OutlinePrinter::kIndent)) << '\n';
    }
    out_ << "</pre>";
  }

  void write_finding(const Finding& finding) {
    out_ << fmt::format("<details class=\"finding\"><summary>{}</summary><p>",
                        markup_text(finding.text));
    for (const Finding::Fact& fact : finding.facts) {
      const double* number = std::get_if<double>(&fact.value);
      const std::string value =
          number != nullptr
              ? fmt::format("{:g}", std::round(*number * 100) / 100)
              : std::visit([](const auto& v) { return fmt::format("{}", v); }, fact.value);
      std::string name(fact.name);
      std::ranges::replace(name, '_', ' ');
      out_ << fmt::format("<span><small>{}</small> {}</span> ", markup_text(name),
                          markup_text(value));
    }
    out_ << "</p><div class=\"stacks\">";
    for (const Finding::Stack& stack : finding.stacks) {
      out_ << fmt::format("<div><h3>{}: {}</h3>",
                          markup_text(evidence_thread(whole_, ids_, finding, stack)),
                          markup_text(stack.role));
      write_stack(evidence_outline(whole_, view_, labeller_, stack));
      out_ << "</div>";
    }
    out_ << "</div></details>\n";
  }

  // It starts open where nothing ran, and the waits are all that there is to see.
  void write_waits() {
    const View waiting{
        .state = StateFilter::waiting, .kernel = view_.kernel, .by_thread = view_.by_thread};
    const std::vector<StackGroup> groups = group_stacks(whole_, shown_, waiting, labeller_);
    if (groups.empty()) return;
    std::set<const Thread*> threads;
    uint64_t samples = 0;
    for (const StackGroup& group : groups) {
      threads.insert(group.threads.begin(), group.threads.end());
      samples += group.samples;
    }
    out_ << fmt::format(
        "<details id=\"waits\"{}><summary>Waiting <small>{}, and what for</small></summary><div>\n",
        samples == shown_.samples() || is_snapshot(whole_) ? " open" : "",
        counted(threads.size(), "thread"));
    for (const StackGroup& group :
         std::span(groups).first(std::min(groups.size(), kMostPageWaits))) {
      out_ << fmt::format(
          "<details><summary><b>{}</b> {} <i>{}</i></summary>",
          counted(group.threads.size(), "thread"),
          markup_text(heading_of_threads(shown_, ids_, group.threads)),
          markup_text(state_words(group).text + time_share_words(whole_, shown_, group)));
      write_stack(outline_of(whole_, shown_, labeller_, group.paths[0]));
      out_ << "</details>\n";
    }
    if (groups.size() > kMostPageWaits) {
      out_ << fmt::format("<small>… {}; the text with --top 0 shows all</small>",
                          counted(groups.size() - kMostPageWaits, "more stack"));
    }
    out_ << "</div></details>\n";
  }

  const Profile& whole_;
  const Profile& shown_;
  const View& view_;
  const std::vector<MemberId> ids_;
  const Labeller labeller_;
  std::ostream& out_;
};

}  // namespace

void write_page_report(const Profile& whole, const Profile& shown, const View& view,
                       const Diagnosis& diagnosis, std::ostream& out) {
  PageReport(whole, shown, view, out).write(diagnosis);
}

}  // namespace hotstack
