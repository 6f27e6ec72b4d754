#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/waits/phrases.h"

namespace hotstack {
namespace {

struct Knot {
  // A cycle; or those that wait, in one process, for what no thread is left to give.
  std::vector<const Waiter*> core;
  std::vector<const Waiter*> behind;
  bool is_cycle = false;
};

// Waiters for one ownerless lock are one knot, and so are all who wait for a signal in a process.
std::vector<Knot> find_knots(const WaitGraph& graph) {
  std::vector<Knot> knots;
  std::map<const Waiter*, size_t> knot_of;
  std::map<std::pair<const Suspect*, uint64_t>, size_t> by_lock;
  for (const Waiter& start : graph.waiters()) {
    std::vector<const Waiter*> path;
    const Waiter* at = &start;
    for (; at != nullptr && at->deadlocked && knot_of.try_emplace(at, SIZE_MAX).second;
         at = at->next) {
      path.push_back(at);
    }
    if (path.empty()) continue;
    size_t knot = at != nullptr && at->deadlocked ? knot_of[at] : SIZE_MAX;
    auto core = path.end();
    if (knot == SIZE_MAX && at != nullptr && at->deadlocked) {
      core = std::ranges::find(path, at);
      knot = knots.size();
      knots.push_back({.is_cycle = true});
    } else if (knot == SIZE_MAX) {
      core = path.end() - 1;
      knot = by_lock.try_emplace({(*core)->suspect, (*core)->edge.address}, knots.size())
                 .first->second;
      knots.resize(std::max(knots.size(), knot + 1));
    }
    knots[knot].behind.insert(knots[knot].behind.end(), path.begin(), core);
    knots[knot].core.insert(knots[knot].core.end(), core, path.end());
    for (const Waiter* member : path) knot_of[member] = knot;
  }
  return knots;
}

// An idle pool has nobody left to wake it because the others are stuck, and is no cause then.
void drop_consequences(std::vector<Knot>& knots) {
  const auto rank = [](const Knot& knot) {
    const WaitEdge& edge = knot.core[0]->edge;
    const auto is_elsewhere = [&](const Waiter* one) {
      return one->suspect != knot.core[0]->suspect;
    };
    const bool stands_alone =
        knot.is_cycle || edge.owner_gone || std::ranges::any_of(knot.behind, is_elsewhere);
    return stands_alone ? 2 : edge.thing == Awaiting::lock ? 1 : 0;
  };
  std::vector<int> ranks;
  std::map<const Suspect*, size_t> gravest;
  for (const Knot& knot : knots) {
    ranks.push_back(rank(knot));
    for (const auto* members : {&knot.core, &knot.behind}) {
      for (const Waiter* member : *members) {
        size_t& known = gravest.try_emplace(member->suspect, ranks.size() - 1).first->second;
        if (ranks.back() > ranks[known]) known = ranks.size() - 1;
      }
    }
  }
  for (size_t i = 0; i < knots.size(); ++i) {
    Knot& knot = knots[i];
    const size_t cause = gravest[knot.core[0]->suspect];
    if (cause == i || ranks[i] == 2) continue;
    auto& joined = ranks[i] == ranks[cause] ? knots[cause].core : knots[cause].behind;
    joined.insert(joined.end(), knot.core.begin(), knot.core.end());
    knots[cause].behind.insert(knots[cause].behind.end(), knot.behind.begin(), knot.behind.end());
    knot.core.clear();
  }
  std::erase_if(knots, [](const Knot& knot) { return knot.core.empty(); });
}

std::string no_waker_words(const Knot& knot) {
  constexpr size_t kMostTold = 3;
  std::vector<std::string> told;
  size_t room = 400;
  size_t left = knot.core.size();
  for (const auto& group : group_alike(knot.core)) {
    std::string words = chain_words(std::span(group).first(1), threads_of(group));
    if (told.size() == kMostTold || (!told.empty() && words.size() > room)) break;
    room -= std::min(room, words.size());
    left -= group.size();
    told.push_back(std::move(words));
  }
  std::string text = fmt::format("{}", fmt::join(told, "; "));
  if (left > 0) text += fmt::format("; and {} more", left);
  const Waiter& first = *knot.core[0];
  if (first.edge.owner_gone || first.edge.left_by_fork) return text;
  const bool alone = first.suspect->threads.size() == 1;
  return text + (alone ? ", and there is no other thread to end that"
                       : ", and no thread is left that could end that");
}

bool lends_its_id(const Waiter& waiter) {
  const Process& process = waiter.suspect->process;
  const MutexWait* mutex = waiter.suspect->waits.latest_mutex_wait(*waiter.thread);
  return mutex != nullptr && std::ranges::any_of(process.facts.forks, [&](const PendingFork& fork) {
           return fork.wait == ForkWait::vfork && fork.child == process.pid &&
                  fork.parent_tid == mutex->owner;
         });
}

constexpr std::string_view kPossibleDeadlock = "Possible deadlock";

std::string_view title_of(const Knot& knot, const WaitGraph& graph) {
  const auto any = [&](const auto& test) { return std::ranges::any_of(knot.core, test); };
  const bool is_read = knot.core.size() > 1 && knot.is_cycle && !any([](const Waiter* one) {
                         return one->edge.thing != Awaiting::lock || one->edge.inferred;
                       });
  if (is_read) return "Deadlock";
  const Suspect& suspect = *knot.core[0]->suspect;
  if (suspect.profile.stats.duration < std::chrono::milliseconds(900) || suspect.is_snapshot()) {
    return kPossibleDeadlock;
  }
  const bool all_are_stuck = std::ranges::all_of(graph.of(suspect), &Waiter::deadlocked);
  return !all_are_stuck && any([](const Waiter* one) { return one->edge.inferred; })
             ? "Probable deadlock"
             : "Deadlock";
}

bool is_in_target(const Waiter* waiter) { return !waiter->suspect->followed; }

// What is to be said of the `behind` threads that wait for the knot, after a blank.
std::string behind_words(const Knot& knot, size_t behind, bool has_room) {
  const Waiter& first = *knot.core[0];
  const auto next_to_core = [&](Awaiting thing) {
    const auto found = std::ranges::find_if(knot.behind, [&](const Waiter* one) {
      return one->edge.thing == thing && is_in_target(one) &&
             std::ranges::count(knot.core, one->next) > 0;
    });
    return found != knot.behind.end() ? *found : nullptr;
  };
  // Short of a cycle among several, who wants the lock is the other half of the fault.
  if (const Waiter* locker = next_to_core(Awaiting::lock);
      locker != nullptr && knot.core.size() == 1 && has_room) {
    const WaitEdge& edge = locker->edge;
    const std::string who = waiter_words(*locker, *first.suspect);
    const std::string more =
        behind > 1 ? fmt::format(" {} more {} stuck.", behind - 1, behind == 2 ? "is" : "are") : "";
    if (first.edge.thing != Awaiting::lock) {
      return fmt::format(" It {}holds {}, for which {} waits.{}", edge.inferred ? "probably " : "",
                         edge.lock, who, more);
    }
    return fmt::format(" Behind it, {} waits for {}.{}", who,
                       edge.lock == first.edge.lock ? "the same" : edge.lock, more);
  }
  // A thread that joins an idle one has probably not told it to end, so it is named.
  if (const Waiter* joiner = next_to_core(Awaiting::thread_end);
      joiner != nullptr && !knot.is_cycle) {
    return fmt::format(" Meanwhile {} waits {} of {}.", waiter_words(*joiner, *first.suspect),
                       joiner->edge.what, knot.core.size() == 1 ? "that thread" : "one of them");
  }
  if (behind == 0) return "";
  return fmt::format(" {} {} stuck behind {}.", counted(behind, "more " + noun_of(*first.thread)),
                     behind == 1 ? "is" : "are", knot.core.size() == 1 ? "it" : "them");
}

Finding deadlock_finding(const Knot& knot, const WaitGraph& graph) {
  constexpr size_t kMostStacks = 8;
  constexpr size_t kMostBefore = 300;
  const Waiter& first = *knot.core[0];
  Finding finding = first.suspect->finding(FindingKind::deadlock, {});
  std::string cause = !knot.is_cycle          ? (first.edge.owner_gone ? "dead-owner" : "no-waker")
                      : knot.core.size() == 1 ? "self"
                                              : "cycle";
  finding.gist = knot.is_cycle ? cycle_words(knot.core) : no_waker_words(knot);
  if (lends_its_id(first)) {
    cause = "self";
    finding.gist = fmt::format("{} waits {}, which it holds itself, or its parent did at the vfork",
                               waiter_words(first, *first.suspect), first.edge.what);
  }
  const std::string_view title = title_of(knot, graph);
  finding.text = fmt::format("{}: {}.", title, finding.gist);

  const size_t behind = std::ranges::count_if(knot.behind, is_in_target);
  finding.text += behind_words(knot, behind, finding.text.size() < kMostBefore);
  if (title == kPossibleDeadlock) finding.text += " A longer profile tells whether it lasts.";

  std::vector<std::string> mutexes;
  std::vector<std::string> names;
  bool inferred = false;
  for (const Waiter* member : knot.core) {
    const WaitEdge& edge = member->edge;
    finding.tids.push_back(member->thread->tid);
    inferred = inferred || edge.inferred;
    if (edge.thing != Awaiting::lock || std::ranges::count(names, edge.lock) > 0) continue;
    mutexes.push_back(fmt::format("{:#x}", edge.address));
    names.push_back(edge.lock);
  }
  std::vector<const Waiter*> shown = knot.core;
  if (!knot.is_cycle) {
    shown.clear();
    for (const auto& group : group_alike(knot.core)) shown.push_back(group[0]);
    shown.resize(std::min(shown.size(), kMostStacks));
  }
  for (const Waiter* member : shown) finding.stacks.push_back(stack_of_waiter(*member));
  finding.facts = {{"cause", cause},
                   {"mutexes", fmt::format("{}", fmt::join(mutexes, " "))},
                   {"locks", fmt::format("{}", fmt::join(names, ", "))},
                   {"edges", inferred ? "inferred" : "read"},
                   {"threads_behind", static_cast<int64_t>(behind)}};
  return finding;
}

}  // namespace

Finding::Stack stack_of_waiter(const Waiter& waiter) {
  const WaitEdge& edge = waiter.edge;
  std::string role =
      edge.thing == Awaiting::nothing ? "at the end of the chain" : "waits " + edge.what;
  if (waiter.next != nullptr) role += fmt::format("{}{}", edge.link, waiter.next->thread->tid);
  return {role, waiter.thread->tid, waiter.run->stack};
}

void find_deadlocks(const WaitGraph& graph, Findings& findings) {
  std::vector<Knot> knots = find_knots(graph);
  drop_consequences(knots);
  for (Knot& knot : knots) {
    // It is told from a target's side. One that only followed processes are in blocks the targets.
    const auto target = std::ranges::find_if(knot.core, is_in_target);
    if (target == knot.core.end()) continue;
    std::rotate(knot.core.begin(), target, knot.core.end());
    findings.push_back(deadlock_finding(knot, graph));
  }
}

}  // namespace hotstack
