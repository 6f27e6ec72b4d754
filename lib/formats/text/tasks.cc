#include "formats/text/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/stacks/own_frames.h"
#include "analyze/stacks/waits.h"
#include "analyze/words.h"
#include "profile/task_threads.h"

namespace hotstack {
namespace {

struct AlikeTasks {
  const TaskGroup* first = nullptr;
  Wait wait;
  std::vector<pid_t> ids;
  bool is_own = false;
};

bool is_kept(const Profile& profile, const View& view, const TaskGroup& group) {
  const StateFilter state =
      group.wait.kind == Awaited::nothing ? StateFilter::running : StateFilter::waiting;
  return (view.state == StateFilter::all || view.state == state) && view.threads.empty() &&
         passes_patterns(profile, view, profile.stacks.frames(group.stack));
}

// Those on a lock come first, and the runtime's own last.
std::vector<AlikeTasks> alike_tasks(const Profile& profile, const View& view,
                                    const Process& process) {
  const RollCall& roll = process.facts.roll;
  std::map<std::tuple<StackId, StackId, std::string_view, std::string>, size_t> known;
  std::vector<AlikeTasks> all;
  for (const TaskGroup& group : roll.tasks) {
    if (!is_kept(profile, view, group)) continue;
    const Wait wait = wait_as_told(group.wait, process, roll.noun);
    const std::string words =
        wait.kind == WaitKind::lock || wait.kind == WaitKind::child ? wait.words() : wait.what;
    const auto [entry, added] =
        known.try_emplace({group.stack, group.origin, group.name, words}, all.size());
    if (added)
      all.push_back(
          {&group,
           wait,
           {},
           reaches_program(profile, group.stack) || profile.stacks.frames(group.stack).empty()});
    AlikeTasks& alike = all[entry->second];
    if (alike.wait.which != wait.which) alike.wait.which.clear();
    for (const uint64_t id : group.ids) alike.ids.push_back(task_tid(id));
  }
  std::ranges::stable_sort(all, std::greater(), [](const AlikeTasks& one) {
    return std::tuple(one.is_own, one.wait.kind == WaitKind::lock, one.ids.size());
  });
  return all;
}

}  // namespace

void print_tasks(const Profile& whole, const View& view, const Labeller& labeller, size_t most,
                 TextPage& page, OutlinePrinter& printer) {
  for (const Process& process : whole.processes) {
    const std::string& noun = process.facts.roll.noun;
    const std::vector<AlikeTasks> all = alike_tasks(whole, view, process);
    if (all.empty()) continue;
    size_t left = 0;
    for (const AlikeTasks& alike : all) left += alike.ids.size();
    page.gap();
    page.line({{"Tasks:", Ink::strong},
               {" " + counted(left, noun)},
               {whole.processes.size() > 1 ? " of " + process_words(process) : ""}});
    printer.forget();
    for (const AlikeTasks& alike : std::span(all).first(std::min(most, all.size()))) {
      if (!alike.is_own && view.top != 0) break;
      const TaskGroup& group = *alike.first;
      const std::string origin = reaches_program(whole, group.origin)
                                     ? user_place(whole, group.origin)
                                     : own_place(whole, group.origin);
      page.paragraph({{fmt::format(" {}  ", counted(alike.ids.size(), noun)), Ink::strong},
                      {fmt::format("{}{}({})  ", group.name, group.name.empty() ? "" : " ",
                                   id_ranges(alike.ids))},
                      {group.wait.kind == Awaited::nothing ? "running" : alike.wait.words()},
                      {origin.empty() ? "" : ", created" + origin, Ink::faint}},
                     3);
      if (!whole.stacks.frames(group.stack).empty()) {
        printer.print(evidence_outline(whole, view, labeller, {.stack = group.stack}));
      }
      left -= alike.ids.size();
    }
    if (left == 0) continue;
    page.paragraph(
        {{fmt::format(" … {} (--top 0 shows all)", counted(left, "more " + noun)), Ink::faint}}, 3);
  }
}

}  // namespace hotstack
