#include "formats/text/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "analyze/stacks/function_table.h"
#include "analyze/stacks/own_frames.h"
#include "formats/printable.h"
#include "formats/text/classes.h"
#include "formats/text/findings.h"
#include "formats/text/groups.h"
#include "formats/text/notes.h"
#include "formats/text/probes.h"
#include "formats/text/summary.h"
#include "formats/text/tasks.h"
#include "formats/text/values.h"
#include "profile/task_threads.h"

namespace hotstack {
namespace {

constexpr size_t kDefaultStacks = 10;
constexpr size_t kDefaultClasses = 8;
constexpr size_t kRowsOnTerminal = 20;
// Findings that begin after this line go below the running stacks, which keeps the hot stack on a
// screen of 24 lines.
constexpr size_t kLastFindingLine = 10;

using GroupList = std::vector<const StackGroup*>;

struct OutlinedPath {
  Outline outline;
  uint64_t samples = 0;
};
using PathList = std::vector<const OutlinedPath*>;

double share_of(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
}

template <class List>
uint64_t samples_in(const List& list) {
  uint64_t samples = 0;
  for (const auto* entry : list) samples += entry->samples;
  return samples;
}

size_t threads_in(std::span<const StackGroup* const> groups) {
  std::set<const Thread*> threads;
  for (const StackGroup* group : groups)
    threads.insert(group->threads.begin(), group->threads.end());
  return threads.size();
}

// Running tasks are shown with their threads, and the others have a section of their own.
View view_of_threads(View view) {
  view.tasks = false;
  return view;
}

bool stack_leads(const Finding& finding) {
  return finding.kind == FindingKind::crash || finding.kind == FindingKind::outlier;
}

class TextReport {
 public:
  TextReport(const Profile& profile, const View& view, const Screen& screen, std::ostream& out)
      : whole_(profile),
        view_(view),
        shown_(apply_view(profile, view_of_threads(view))),
        ids_(process_ids(profile)),
        labeller_(shown_, view),
        groups_(group_stacks(profile, shown_, view, labeller_)),
        snapshot_(is_snapshot(profile)),
        most_stacks_(view.top.value_or(snapshot_ ? 0 : kDefaultStacks)),
        page_(screen, out),
        printer_(shown_, page_,
                 screen.columns == 0 || most_stacks_ == 0 ? SIZE_MAX : kRowsOnTerminal,
                 view.top != 0) {
    if (most_stacks_ == 0) most_stacks_ = SIZE_MAX;
    for (const StackGroup& group : groups_) {
      (group.state == ThreadState::running   ? running_
       : group.state == ThreadState::unknown ? untold_
                                             : waiting_)
          .push_back(&group);
    }
  }

  void print_stacks() {
    print_ranked("Running", running_);
    print_ranked("Stacks", untold_);
    print_waiting();
    if (groups_.empty()) page_.paragraph({{why_empty()}}, 0);
  }

  void print() {
    const auto [verdict, findings] = diagnose_for_reader(whole_, view_);
    if (has_verdict(whole_, verdict)) print_verdict(verdict, page_);
    named_ = {verdict.tids.begin(), verdict.tids.end()};
    page_.gap();
    print_subject(whole_, page_);
    page_.gap();
    if (whole_.counts_hits()) return print_hits();
    size_t told = !findings.empty() && findings[0].text == verdict.text ? 1 : 0;
    while (told < findings.size() && told < 4 && page_.lines_written() < kLastFindingLine) {
      print_finding(findings[told++], page_);
    }
    if (told < findings.size()) {
      page_.line(
          {{"… and " + counted(findings.size() - told, "more finding") + " below", Ink::faint}});
    }
    print_notes(whole_, shown_, page_);
    print_job(findings);
    print_leading_stacks(findings);
    print_ranked("Running", running_);
    print_ranked("Stacks", untold_);
    print_later_findings(findings, told);
    if (snapshot_ || view_.tasks)
      print_tasks(whole_, view_, labeller_, most_stacks_, page_, printer_);
    print_waiting();
    print_values(whole_, shown_, view_, named_, page_);
    page_.gap();
    if (groups_.empty() && !view_.tasks) page_.paragraph({{why_empty()}}, 0);
    print_cost(whole_, page_);
  }

 private:
  void print_hits() {
    print_probes(whole_, page_);
    print_ranked("Stacks", running_);
    if (groups_.empty() && whole_.samples() > 0) page_.paragraph({{why_empty()}}, 0);
    print_listed_hits(whole_, page_);
    page_.gap();
    if (whole_.samples() > 0) print_cost(whole_, page_);
  }

  std::string why_empty() const {
    if (whole_.samples() == 0) return "No samples were taken.";
    const bool untold = std::ranges::any_of(whole_.threads, [](const Thread& thread) {
      return !thread.runs.empty() && thread.runs[0].state == ThreadState::unknown;
    });
    const bool none_ran = std::ranges::none_of(whole_.threads, [](const Thread& thread) {
      return std::ranges::count(thread.runs, ThreadState::running, &Run::state) > 0;
    });
    if (view_.state == StateFilter::running && none_ran && !untold) {
      return "No thread was seen running. Without --cpu, the report shows what they wait for.";
    }
    return fmt::format("The filters keep none of the {}{}.", counted(whole_.samples(), "sample"),
                       untold && view_.state != StateFilter::all
                           ? ": the input does not tell running from waiting"
                           : "");
  }

  // Where processes are to be compared, as those of a build or a pipeline are not.
  void print_job(const std::vector<Finding>& findings) {
    if (whole_.processes.size() < 2) return;
    const std::vector<ProcessClass> classes = classify(whole_, view_);
    if (classes.empty()) return;
    if (classes[0].ids[0].kind == IdKind::rank || (snapshot_ && classes[0].ids.size() > 2) ||
        std::ranges::count(findings, FindingKind::outlier, &Finding::kind) > 0) {
      print_classes(whole_, classes, view_.top ? most_stacks_ : kDefaultClasses, page_);
    }
  }

  void print_later_findings(std::span<const Finding> findings, size_t told) {
    page_.gap();
    const size_t most = std::min(findings.size(), std::max<size_t>(most_stacks_, 20));
    for (const Finding& finding : findings.first(most).subspan(told)) print_finding(finding, page_);
    print_rest(findings.size() - most, "more finding", "");
    for (const Finding& finding : findings.first(most)) {
      if (!stack_leads(finding)) print_evidence(whole_, view_, labeller_, finding, page_, printer_);
      if (finding.kind != FindingKind::deadlock && finding.kind != FindingKind::blocked) continue;
      for (const Finding::Stack& stack : finding.stacks)
        evidence_.insert(evidence_outline(whole_, view_, labeller_, stack).key());
    }
  }

  // These come before all others, unless one is the next to be printed anyway.
  void print_leading_stacks(std::span<const Finding> findings) {
    const bool one_runs = snapshot_ && running_.size() == 1 && running_[0]->threads.size() == 1;
    size_t told = 0;
    for (const Finding& finding : findings) {
      if (!stack_leads(finding) || ++told > most_stacks_) continue;
      if (one_runs && finding.tids == std::vector{(*running_[0]->threads.begin())->tid}) continue;
      print_evidence(whole_, view_, labeller_, finding, page_, printer_);
    }
  }

  void begin_section(const std::string& title, const std::string& extent) {
    page_.gap();
    page_.line({{title + ":", Ink::strong}, {" " + extent}});
    printer_.forget();
  }

  void print_rest(size_t count, std::string_view noun, const std::string& extent) {
    if (count == 0) return;
    page_.paragraph(
        {{fmt::format(" … {}{} (--top 0 shows all)", counted(count, noun), extent), Ink::faint}},
        3);
  }

  void print_ranked(const std::string& title, const GroupList& groups) {
    if (groups.empty()) return;
    if (snapshot_) return print_by_threads(title, groups);
    const uint64_t total = samples_in(groups);
    begin_section(title, counted(total, whole_.counts_hits() ? "hit" : "sample"));
    if (groups[0]->state == ThreadState::running) print_crowding(whole_, total, page_);
    const GroupList shown = choose(groups).first;
    const size_t bar = page_.columns() == 0 ? 20 : std::clamp<size_t>(page_.columns() / 4, 1, 20);
    const size_t digits = std::to_string(groups[0]->samples).size();
    for (const StackGroup* group : shown) {
      const double share = share_of(group->samples, total);
      page_.paragraph({{fmt::format("{:5.1f}%  ", 100 * share), Ink::strong},
                       {share_bar(share, bar), Ink::hot},
                       {fmt::format("  {:{}}  ", group->samples, digits)},
                       {heading_of_threads(shown_, ids_, group->threads) + "  "},
                       state_words(*group)},
                      OutlinePrinter::kIndent + 2);
      print_paths(*group, total);
    }
    const double rest = share_of(total - samples_in(shown), total);
    print_rest(groups.size() - shown.size(), view_.reverse ? "more function" : "more stack",
               fmt::format(" with {:.1f}%", 100 * rest));
    if (rest > 0.2 && !view_.reverse && !view_.top) print_functions(groups[0]->state, total);
  }

  // Where the time is spread over many stacks, no stack tells where it goes.
  void print_functions(ThreadState state, uint64_t total) {
    std::vector<FunctionRow> rows = function_table(
        shown_, labeller_, [&](const Thread&, const Run& run) { return run.state == state; });
    std::erase_if(rows, [](const FunctionRow& row) { return row.self == 0; });
    rows.resize(std::min(rows.size(), kDefaultStacks));
    page_.gap();
    page_.line({{"  Self   Total  Function", Ink::strong}});
    for (const FunctionRow& row : rows) {
      const std::string name = printable(labeller_.text(row.label));
      page_.line({{fmt::format("{:5.1f}%  {:5.1f}%  ", 100 * share_of(row.self, total),
                               100 * share_of(row.total, total))},
                  {page_.columns() > 20 ? shorten_name(name, page_.columns() - 16) : name}});
    }
  }

  void print_waiting() {
    if (view_.tasks) {
      std::erase_if(waiting_, [&](const StackGroup* group) {
        const Thread& thread = whole_.threads[group->threads.front() - shown_.threads.data()];
        return gives_way_to_tasks(whole_, thread, thread.runs.back());
      });
    }
    if (waiting_.empty()) return;
    const bool unfiltered = view_.state == StateFilter::all && view_.threads.empty() &&
                            view_.include.empty() && view_.exclude.empty();
    if (running_.empty() && unfiltered) begin_section("Running", "no thread");
    print_by_threads("Waiting", waiting_);
  }

  void print_by_threads(const std::string& title, const GroupList& groups) {
    begin_section(title, counted(threads_in(groups), "thread"));
    GroupList own;
    GroupList of_runtime;
    for (const StackGroup* group : groups)
      (is_runtimes(*group) ? of_runtime : own).push_back(group);
    if (of_runtime.size() < 2) of_runtime.clear();
    const auto [shown, rest] = choose(of_runtime.empty() ? groups : own);
    for (const StackGroup* group : shown) {
      TextLine heading = {
          {fmt::format(" {}  ", counted(group->threads.size(), "thread")), Ink::strong},
          {heading_of_threads(shown_, ids_, group->threads) + "  "},
          state_words(*group),
          {time_share_words(whole_, shown_, *group)}};
      if (const bool above = is_evidence(*group); above || is_folded(*group)) {
        heading.push_back(
            {above ? "  (its stack is above)" : " " + place_of_pool(*group), Ink::faint});
        page_.paragraph(heading, 3);
        continue;
      }
      page_.paragraph(heading, 3);
      print_paths(*group, group->samples);
    }
    print_rest(rest.size(), "more stack", " of " + counted(threads_in(rest), "thread"));
    print_rest(threads_in(of_runtime), "idle thread", " of the language's runtime");
  }

  bool is_runtimes(const StackGroup& group) const {
    const StackId stack = group.paths[0].sources[0].stack;
    return is_folded(group) && !reaches_program(shown_, stack) &&
           std::ranges::any_of(shown_.stacks.frames(stack),
                               [&](FrameId id) { return is_of_runtime(shown_.frames[id].role); });
  }

  bool is_named(const StackGroup& group) const {
    return std::ranges::any_of(group.threads,
                               [&](auto* thread) { return named_.contains(thread->tid); });
  }

  // Those to show, and the rest. A thread that the verdict names shows at least once.
  std::pair<GroupList, GroupList> choose(const GroupList& groups) const {
    std::pair<GroupList, GroupList> parts;
    std::set<pid_t> missing = view_.top ? std::set<pid_t>() : named_;
    for (const StackGroup* group : groups) {
      size_t found = 0;
      for (const Thread* thread : group->threads) found += missing.erase(thread->tid);
      (parts.first.size() < most_stacks_ || found > 0 ? parts.first : parts.second)
          .push_back(group);
    }
    return parts;
  }

  bool is_evidence(const StackGroup& group) const {
    return view_.top != 0 && !view_.reverse && group.state == ThreadState::sleeping &&
           evidence_.contains(outline_of(whole_, shown_, labeller_, group.paths[0]).key());
  }

  // An idle pool, or a runtime's own thread, takes one line.
  bool is_folded(const StackGroup& group) const {
    if (view_.top == 0 || view_.reverse || group.state != ThreadState::sleeping || !group.idles ||
        !group.named_state.empty() || is_named(group) || !view_.threads.empty() ||
        !view_.include.empty()) {
      return false;
    }
    const StackId stack = group.paths[0].sources[0].stack;
    if (!is_complete(shown_.stacks.end(stack))) return false;
    const bool in_one_process = group.threads.front()->process == group.threads.back()->process;
    return (group.threads.size() > 1 && in_one_process) ||
           (waiting_.size() > 1 && !reaches_program(shown_, stack));
  }

  std::string place_of_pool(const StackGroup& group) const {
    const StackId stack = group.paths[0].sources[0].stack;
    return reaches_program(shown_, stack) ? user_place(shown_, stack) : own_place(shown_, stack);
  }

  void print_paths(const StackGroup& group, uint64_t total) {
    std::vector<OutlinedPath> outlined;
    outlined.reserve(group.paths.size());
    for (const StackGroup::Path& path : group.paths) {
      outlined.push_back({outline_of(whole_, shown_, labeller_, path), path.samples});
    }
    if (outlined.size() == 1) return printer_.print(outlined[0].outline);
    PathList paths;
    for (const OutlinedPath& path : outlined) paths.push_back(&path);
    print_callers(paths, 0, OutlinePrinter::kIndent, total);
    printer_.forget();
  }

  // Prints `paths`, which agree up to row `from`, as a tree from the leaf up.
  void print_callers(const PathList& paths, size_t from, size_t indent, uint64_t total) {
    const std::vector<OutlineRow>& first = paths[0]->outline.rows;
    const auto agree = [&](size_t row) {
      return std::ranges::all_of(paths, [&](const OutlinedPath* path) {
        return row < path->outline.rows.size() && path->outline.rows[row].label == first[row].label;
      });
    };
    size_t to = from;
    while (agree(to)) ++to;
    Outline common{{first.begin() + from, first.begin() + to}};
    std::map<LabelId, PathList> by_caller;
    for (const OutlinedPath* path : paths) {
      const std::vector<OutlineRow>& rows = path->outline.rows;
      common.cover({{rows.begin() + from, rows.begin() + to}});
      if (to < rows.size()) by_caller[rows[to].label].push_back(path);
    }
    printer_.print_rows(common.rows, indent);
    if (paths.size() == 1) printer_.print_end(paths[0]->outline, indent);

    std::vector<PathList> branches;
    branches.reserve(by_caller.size());
    for (auto& entry : by_caller) branches.push_back(std::move(entry.second));
    std::ranges::stable_sort(branches, std::greater(), samples_in<PathList>);
    for (size_t i = 0; i < branches.size(); ++i) {
      const double share = share_of(samples_in(branches[i]), total);
      const std::string lead(indent, ' ');
      if (indent > 60 || (most_stacks_ != SIZE_MAX && (i == 4 || share < 0.02))) {
        const std::string rest = counted(branches.size() - i, i == 0 ? "caller" : "more caller");
        return page_.line({{fmt::format("{}… {}", lead, rest), Ink::faint}});
      }
      page_.line({{lead}, {fmt::format("{:.1f}% from", 100 * share), Ink::hot}});
      print_callers(branches[i], to, indent + 2, total);
    }
  }

  const Profile& whole_;
  const View& view_;
  const Profile shown_;
  const std::vector<MemberId> ids_;
  const Labeller labeller_;
  const std::vector<StackGroup> groups_;
  GroupList running_;
  GroupList waiting_;
  GroupList untold_;                          // read from text that does not tell the state
  std::set<std::vector<uint32_t>> evidence_;  // the keys of the stacks that findings have shown
  std::set<pid_t> named_;                     // by the verdict
  const bool snapshot_;
  size_t most_stacks_;
  TextPage page_;
  OutlinePrinter printer_;
};

}  // namespace

void write_text(const Profile& profile, const View& view, const Screen& screen, std::ostream& out) {
  TextReport(profile, view, screen, out).print();
}

void write_text_stacks(const Profile& profile, const View& view, const Screen& screen,
                       std::ostream& out) {
  TextReport(profile, view, screen, out).print_stacks();
}

}  // namespace hotstack
