#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/findings/progress.h"
#include "analyze/waits/phrases.h"

namespace hotstack {
namespace {

bool is_for_lock(const Waiter* waiter) {
  return waiter->edge.thing == Awaiting::lock || waiter->edge.thing == Awaiting::file_lock;
}

bool is_for_unowned_lock(Chain chain) {
  return chain.size() == 1 && chain[0]->edge.thing == Awaiting::lock && chain[0]->edge.inferred;
}

// Whether what the chain ends in keeps its start from getting on, rather than from having work.
bool is_blocked(Chain chain, Nanos long_wait) {
  const Waiter& end = *chain.back();
  const auto has_lasted = [&](const Waiter* one) {
    // A followed process has been seen for less than the whole time.
    const Suspect& suspect = *one->suspect;
    return one->edge.lasted >= long_wait ||
           (suspect.followed &&
            (suspect.is_brief() || one->edge.lasted * 10 >= suspect.span() * 8));
  };
  if (end.deadlocked && end.suspect->followed && (chain[0]->deadlocked || has_lasted(chain[0])))
    return true;
  const bool is_stuck = end.trouble != nullptr;
  const bool gets_on =
      !is_stuck && end.edge.lasted < long_wait && progress_of(*end.suspect).has_value();
  const bool awaits_user = end.serves && end.wait->is_on(ObjectKind::terminal);
  for (size_t i = 0; i < chain.size(); ++i) {
    const Waiter& one = *chain[i];
    if (one.edge.thing == Awaiting::nothing || !has_lasted(&one)) break;
    if (is_for_lock(&one)) {
      if (one.next == nullptr || !is_leader_of_pool(*one.next, one)) return true;
      break;
    }
    const auto joins = [](const Waiter* other) {
      return other->edge.thing == Awaiting::thread_end;
    };
    const bool awaits_command = one.serves && &one == &end && one.wait->kind == WaitKind::other &&
                                std::ranges::all_of(chain.first(i), joins);
    if (one.edge.abnormal && !gets_on && !awaits_user && !awaits_command) return true;
    if (is_stuck && one.next == &end && end.suspect->followed) return true;
  }
  return false;
}

// Work that waits for a process.
struct Backlog {
  std::string words;               // empty if there is none
  const Waiter* client = nullptr;  // whom they name
  bool unaccepted = false;

  bool is_told_by(Chain chain) const {
    return std::ranges::any_of(chain, [&](const Waiter* one) {
      return one == client || (unaccepted && one->edge.unaccepted);
    });
  }
};

Backlog backlog_of(const Suspect& suspect, const WaitGraph& graph) {
  // The first census comes a moment after the first sample.
  const Nanos long_wait = long_wait_in(suspect) - std::chrono::milliseconds(300);
  const Channel* queue = nullptr;
  size_t requests = 0;
  size_t unread = 0;
  size_t unattended = 0;
  for (const Channel& channel : suspect.process.facts.census.channels) {
    if (channel.watched || channel.still < long_wait) continue;
    if (channel.role == SocketRole::listener && channel.unread > 0) queue = &channel;
    if (channel.has_many_datagrams()) {
      return {fmt::format("no thread reads the {} that have come for {}",
                          size_words(channel.unread), channel.name)};
    }
    if (channel.role != SocketRole::accepted || channel.hung_up) continue;
    ++unattended;
    unread += channel.unread > 0 ? 1 : 0;
    requests += channel.unread > 0 || channel.last_speaker == Speaker::peer ? 1 : 0;
  }
  if (queue != nullptr) {
    return {
        .words = fmt::format("{} to {} {} not been accepted", counted(queue->unread, "connection"),
                             queue->name, queue->unread == 1 ? "has" : "have"),
        .unaccepted = true};
  }
  constexpr size_t kManyRequests = 3;
  if (requests >= kManyRequests)
    return {fmt::format("{} clients wait for their answers", requests)};
  // One request that a waiting server has put aside may be a long poll.
  if (requests == 1 && unread == 0 && graph.culprit_in(suspect)->serves) return {};
  for (const Waiter& other : graph.waiters()) {
    const WaitEdge& edge = other.edge;
    if (other.suspect == &suspect || edge.thing != Awaiting::channel || !edge.abnormal ||
        std::ranges::count(edge.processes, &suspect) == 0 || other.suspect->is_brief() ||
        edge.lasted * 10 < other.suspect->span() * 8 || edge.lasted < long_wait / 2) {
      continue;
    }
    return {fmt::format("{} (pid {}) waits {}", other.suspect->process.name,
                        other.suspect->process.pid, edge.what),
            &other};
  }
  if (unread > 0) return {"a client's request has not been read"};
  // A process that is there for one client alone. A Unix socket does not tell who spoke last.
  const ProcessFacts& facts = suspect.process.facts;
  if ((requests > 0 || (unattended > 0 && has_word(facts.title, "waiting"))) &&
      facts.disposition.forked && std::ranges::none_of(graph.of(suspect), &Waiter::serves)) {
    return {"a client waits for its answer"};
  }
  if (const size_t threads = threads_of_stalled_pool(suspect, graph); threads > 0) {
    return {
        fmt::format("all {} threads of libuv's pool are taken, so no other work on files or "
                    "names is done",
                    threads)};
  }
  const Waiter& culprit = *graph.culprit_in(suspect);
  // A script runs one command after another so, and its loop has nothing else to do.
  const bool runs_command =
      culprit.edge.thing == Awaiting::child &&
      std::ranges::count(facts.census.channels, SocketRole::listener, &Channel::role) == 0;
  const bool stalls_loop = !runs_command && culprit.run->state != ThreadState::running &&
                           culprit.stayed >= long_wait && holds_up_event_loop(culprit);
  return {stalls_loop ? "the event loop that has called it runs nothing else" : ""};
}

Finding blocked_finding(Chain chain, const ThreadList& alike, size_t behind,
                        const Backlog& backlog) {
  const Waiter& start = *chain[0];
  const Waiter& end = *chain.back();
  Finding finding = start.suspect->finding(FindingKind::blocked, alike);
  // A chain that is trouble by itself matters more than the work that waits for it.
  const bool needs_backlog = !backlog.words.empty() && !start.edge.abnormal;
  finding.gist = chain_or_place_words(chain, alike, needs_backlog ? 360 : 470);
  if (end.deadlocked) finding.gist += ": a deadlock";
  finding.text = fmt::format("Blocked: {}.", finding.gist);
  if (behind > 0) {
    finding.text += fmt::format(" {} {} behind.", counted(behind, "more " + noun_of(*start.thread)),
                                behind == 1 ? "waits" : "wait");
  }
  if (!backlog.words.empty() && !backlog.is_told_by(chain))
    finding.text += " Meanwhile " + backlog.words + ".";

  const bool inferred = std::ranges::any_of(chain, [](auto* one) { return one->edge.inferred; });
  finding.facts = {{"seconds", in_seconds(std::max(start.edge.lasted, start.unwoken))},
                   {"threads_behind", static_cast<int64_t>(behind)},
                   {"edges", inferred ? "inferred" : "read"},
                   {"end_pid", int64_t{end.suspect->process.pid}},
                   {"end_tid", int64_t{end.thread->tid}}};
  constexpr size_t kMostStacks = 8;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i == 0 || i + kMostStacks > chain.size())
      finding.stacks.push_back(stack_of_waiter(*chain[i]));
  }
  return finding;
}

bool ends_in_targets_deadlock(Chain chain) {
  const Waiter* end = chain.back();
  const auto core = end->next != nullptr ? std::ranges::find(chain, end->next) : chain.end() - 1;
  return end->deadlocked &&
         std::any_of(core, chain.end(), [](auto* one) { return !one->suspect->followed; });
}

// Of the chains that end in one thread, the longest tells most.
void find_chains(const Suspect& suspect, const WaitGraph& graph, std::set<const Waiter*>& told,
                 const Backlog& backlog, Findings& findings) {
  std::vector<const Waiter*> waiting;
  for (const Waiter* one : graph.of(suspect)) {
    if (one->edge.thing != Awaiting::nothing && (backlog.words.empty() || !only_reaps(*one)))
      waiting.push_back(one);
  }
  struct Blockage {
    std::vector<const Waiter*> chain;
    ThreadList alike;
    size_t threads = 0;
  };
  std::vector<Blockage> blockages;
  for (const auto& group : group_alike(waiting)) {
    std::vector<const Waiter*> chain = chain_from(*group[0]);
    if (ends_in_targets_deadlock(chain) || !is_blocked(chain, long_wait_in(suspect))) continue;
    // Where the chains lead nowhere, all who want the same are one finding.
    const auto same = std::ranges::find_if(blockages, [&](const Blockage& known) {
      const Waiter& end = *known.chain.back();
      // A lock's holder may be among those who wait for it elsewhere, so each place is told.
      const bool are_unowned = is_for_unowned_lock(chain) && is_for_unowned_lock(known.chain);
      return std::ranges::count(chain, &end) > 0 ||
             (end.edge.abnormal && end.edge.what == chain.back()->edge.what && !are_unowned);
    });
    Blockage& blockage = same != blockages.end() ? *same : blockages.emplace_back();
    blockage.threads += group.size();
    const WaitEdge& edge = chain[0]->edge;
    const bool merely_joins = edge.thing == Awaiting::thread_end && !edge.abnormal;
    const auto is_programs = [](Chain one) {
      return reaches_program(one[0]->profile(), one[0]->run->stack) && is_in_program(*one[0]);
    };
    if (blockage.chain.empty() || (chain.size() > blockage.chain.size() && !merely_joins &&
                                   (is_programs(chain) || !is_programs(blockage.chain)))) {
      blockage.chain = std::move(chain);
      blockage.alike = threads_of(group);
    }
  }
  std::optional<size_t> of_unowned;
  for (const Blockage& blockage : blockages) {
    // Another target that waits for the same has told it.
    if (!told.insert(blockage.chain.back()).second) continue;
    // Those who wait for locks without a known holder may well hold each other's.
    const bool is_unowned = is_for_unowned_lock(blockage.chain);
    if (is_unowned && of_unowned) {
      constexpr size_t kMostTold = 3;
      Finding& first = findings[*of_unowned];
      for (const Thread* thread : blockage.alike) first.tids.push_back(thread->tid);
      if (first.stacks.size() >= kMostTold) continue;
      const std::string more = "; " + chain_words(blockage.chain, blockage.alike);
      first.text.insert(first.text.find(first.gist) + first.gist.size(), more);
      first.gist += more;
      first.stacks.push_back(stack_of_waiter(*blockage.chain[0]));
      continue;
    }
    if (is_unowned) of_unowned = findings.size();
    size_t named = blockage.alike.size();
    for (const Waiter* one : std::span(blockage.chain).subspan(1)) {
      named += one->suspect == &suspect && one->edge.abnormal ? 1 : 0;
    }
    findings.push_back(blocked_finding(blockage.chain, blockage.alike,
                                       blockage.threads - std::min(named, blockage.threads),
                                       backlog));
  }
}

}  // namespace

void find_blocked(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                  Findings& findings) {
  std::set<const Waiter*> told;
  for (const Suspect& suspect : suspects) {
    const Waiter* culprit = graph.culprit_in(suspect);
    if (culprit == nullptr) continue;
    const bool gets_on = progress_of(suspect).has_value();
    const Backlog backlog = gets_on ? Backlog{} : backlog_of(suspect, graph);
    const size_t before = findings.size();
    find_chains(suspect, graph, told, backlog, findings);
    if (findings.size() > before || backlog.words.empty() || culprit->deadlocked) continue;

    const auto is_its_trouble = [&](const Finding& one) {
      return std::ranges::count(one.stuck, culprit->thread) > 0;
    };
    if (const auto known = std::ranges::find_if(findings, is_its_trouble);
        known != findings.end()) {
      known->text += " Meanwhile " + backlog.words + ".";
    }
    // Work waits for it, so whatever it does instead is the cause.
    const std::vector<const Waiter*> chain = chain_from(*culprit);
    const Waiter& end = *chain.back();
    if (culprit->trouble != nullptr || culprit->run->state == ThreadState::running ||
        culprit->stayed < long_wait_in(suspect) || progress_of(*end.suspect) ||
        end.wait->is_on(ObjectKind::terminal)) {
      continue;
    }
    if (backlog.client != nullptr && culprit->runs_children) continue;
    std::vector<const Waiter*> all(graph.of(suspect).begin(), graph.of(suspect).end());
    for (const auto& group : group_alike(all)) {
      if (std::ranges::count(group, culprit) == 0 || !told.insert(&end).second) continue;
      findings.push_back(blocked_finding(chain, threads_of(group), 0, backlog));
    }
  }
}

}  // namespace hotstack
