#include "analyze/findings/tasks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/growth.h"
#include "analyze/findings/progress.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/waits/phrases.h"
#include "analyze/words.h"
#include "profile/task_threads.h"

namespace hotstack {
namespace {

// With the tables of the whole. Descriptors are waited on by threads, and judged with those.
Profile task_part(const Profile& whole, std::vector<Thread> tasks) {
  Profile part{whole.modules, whole.frames,    whole.stacks,     whole.calls,
               whole.notes,   whole.processes, std::move(tasks), whole.stats};
  for (Process& process : part.processes) {
    ProcessFacts& facts = process.facts;
    facts.census.waits.clear();
    facts.census.children.clear();
    for (Channel& channel : facts.census.channels) channel.watched = true;
    facts.calls.clear();
    facts.objects.clear();
    facts.mutex_waits.clear();
  }
  return part;
}

// One that is sampled only now and then rests in between, where no sample shows it.
void find_task_spins(Suspect suspect, Findings& findings) {
  std::erase_if(suspect.threads, [&](const Thread* task) {
    Nanos sampled{};
    for (const Run& run : task->runs) sampled += run.task != 0 ? run.period * run.count : Nanos(0);
    return sampled * 10 < suspect.span() * 7;
  });
  if (!suspect.threads.empty()) find_spins(suspect, findings);
}

void find_task_growth(const Suspect& suspect, Findings& findings) {
  constexpr double kLeastTasks = 50;
  const RollCall& roll = suspect.process.facts.roll;
  if (roll.counts.size() < 3 || suspect.came_and_went()) return;
  const TaskCount& first = roll.counts.front();
  const TaskCount& last = roll.counts.back();
  const double added = static_cast<double>(last.count) - static_cast<double>(first.count);
  const double rate = added / std::max(in_seconds(last.time - first.time), 0.1);
  // The last roll call can follow closely on the one before.
  const auto falters = [&](const TaskCount& one, const TaskCount& next) {
    const double seconds = in_seconds(next.time - one.time);
    return seconds > 0.5 &&
           static_cast<double>(next.count) - static_cast<double>(one.count) < rate * seconds / 4;
  };
  if (added < kLeastTasks || std::ranges::adjacent_find(roll.counts, falters) != roll.counts.end())
    return;

  // Those that have come since the start and have not run again are the ones that pile up.
  struct Heap {
    size_t all = 0;
    size_t stuck = 0;
    const TaskGroup* group = nullptr;
  };
  std::map<StackId, Heap> places;
  for (const TaskGroup& group : roll.tasks) {
    Heap& heap = places[group.stack];
    heap.all += group.ids.size();
    heap.group = &group;
    if (group.since > first.time && group.since < last.time) heap.stuck += group.ids.size();
  }
  const auto usual =
      std::ranges::max_element(places, {}, [](auto& one) { return one.second.stuck; });
  if (usual == places.end() || static_cast<double>(usual->second.stuck) < added / 5) return;
  const TaskGroup& group = *usual->second.group;
  // Clients that connect and stay are load, and so is work that is planned for later.
  if (group.wait.kind == Awaited::descriptor || group.wait.kind == Awaited::timer) return;

  Finding finding = suspect.finding(FindingKind::task_growth, {});
  finding.text = fmt::format(
      "Task leak: {} went steadily from {} to {} {}s in {}, {:.0f} more a second. {} of them wait "
      "{}{}{}.",
      process_words(suspect.process), first.count, last.count, roll.noun,
      duration_words(last.time - first.time), rate, usual->second.all,
      wait_as_told(group.wait, suspect.process, roll.noun).words(),
      user_place(suspect.profile, group.stack),
      reaches_program(suspect.profile, group.origin)
          ? ", and were created" + user_place(suspect.profile, group.origin)
          : "");
  finding.facts = {{"from", static_cast<int64_t>(first.count)},
                   {"to", static_cast<int64_t>(last.count)},
                   {"per_second", percent_of(rate, 100)},
                   {"object", roll.noun + "s"}};
  finding.stacks = {{"new", task_tid(group.ids.empty() ? 0 : group.ids.back()), group.stack}};
  findings.push_back(std::move(finding));
}

// Their ids are no threads'.
void mark_as_of_tasks(Finding& finding, const std::string& noun) {
  if (!finding.tids.empty())
    finding.facts.push_back({"tasks", id_ranges(std::exchange(finding.tids, {}), SIZE_MAX)});
  for (Finding::Stack& stack : finding.stacks) {
    stack.role = fmt::format("{} {}: {}", noun, std::exchange(stack.tid, 0), stack.role);
  }
  finding.stuck.clear();
}

// Whether the threads spin because they carry tasks that are known to.
bool carries_spinners(const Finding& finding, const Suspect& carrier, const Findings& spins) {
  uint64_t samples = 0;
  uint64_t carried = 0;
  for (const Thread* thread : carrier.threads) {
    if (std::ranges::count(finding.tids, thread->tid) == 0) continue;
    for (const Run& run : thread->runs) {
      const auto has_it = [&](const Finding& spin) {
        return spin.processes == finding.processes &&
               std::ranges::count(spin.tids, task_tid(run.task)) > 0;
      };
      samples += run.state == ThreadState::running ? run.count : 0;
      carried += std::ranges::any_of(spins, has_it) ? run.count : 0;
    }
  }
  return carried * 2 > samples;
}

std::string probable_words(std::span<const Waiter* const> group) {
  return fmt::format(" That is probably for {}.",
                     waiter_words(*group[0], *group[0]->suspect, threads_of(group)));
}

// The threads of a loop that rests between its tries are hardly ever seen with its task on them.
std::string retrier_words(const Suspect& suspect, const WaitGraph& graph) {
  const auto wakes = [&](const Waiter* task) {
    return task->stayed * 2 < suspect.span() && is_in_program(*task) &&
           reaches_program(suspect.profile, task->run->stack);
  };
  std::vector<const Waiter*> awake;
  std::ranges::copy_if(graph.of(suspect), std::back_inserter(awake), wakes);
  const auto groups = group_alike(awake);
  return groups.size() == 1 ? probable_words(groups[0]) : "";
}

// The thread that polls for all tasks does not tell which of them has made a request.
std::string caller_words(const Suspect& suspect, const WaitGraph& graph) {
  const auto makes_request = [&](const Waiter* task) {
    const Profile& profile = suspect.profile;
    const RuntimeWait* told = task->wait->told;
    const Channel* channel =
        told != nullptr ? suspect.process.facts.census.channel(told->fd) : nullptr;
    bool is_request = channel != nullptr && channel->role != SocketRole::listener &&
                      channel->role != SocketRole::accepted && channel->kind == ObjectKind::socket;
    for (const FrameId id : profile.stacks.frames(task->run->stack)) {
      const Frame& frame = profile.frames[id];
      if (frame.role == FrameRole::program && is_own_frame(profile, frame)) return is_request;
      is_request |= has_word(frame.function, "client request query cmd");
    }
    return false;
  };
  std::vector<const Waiter*> callers;
  std::ranges::copy_if(graph.of(suspect), std::back_inserter(callers), makes_request);
  return callers.empty() ? "" : probable_words(group_alike(callers)[0]);
}

std::string keeper_words(const Process& process) {
  for (const Channel& channel : process.facts.census.channels) {
    const std::vector<Peer>& peers = channel.far.peers;
    if (channel.kind == ObjectKind::pipe && channel.watched && channel.fd > 2 && !peers.empty() &&
        std::ranges::count(process.facts.census.children, peers[0].pid, &Peer::pid) == 0) {
      return fmt::format(" {} (pid {}) keeps such a pipe open.", peers[0].name, peers[0].pid);
    }
  }
  return "";
}

std::optional<TaskVerdict> judge_untroubled(const Suspect& suspect, const WaitGraph& graph) {
  std::vector<const Waiter*> own;
  for (const Waiter* one : graph.of(suspect)) {
    if (reaches_program(one->profile(), one->run->stack)) own.push_back(one);
  }
  if (own.empty()) return std::nullopt;
  auto groups = group_alike(own);
  const RollCall& roll = suspect.process.facts.roll;
  const std::vector<TaskCount>& counts = roll.counts;
  constexpr uint64_t kLeastEnded = 3;
  if (counts.size() >= 3 && std::ranges::is_sorted(counts, std::greater(), &TaskCount::count) &&
      counts[0].count > counts[counts.size() / 2].count &&
      counts[counts.size() / 2].count >= counts.back().count + kLeastEnded) {
    return TaskVerdict{
        {Verdict::State::busy,
         fmt::format("Busy, and getting on: its {}s went from {} to {}; {}.", roll.noun,
                     counts[0].count, counts.back().count,
                     chain_words(chain_from(*groups[0][0]), threads_of(groups[0]), 300))},
        true};
  }
  const auto& channels = suspect.process.facts.census.channels;
  const auto listener = std::ranges::find(channels, SocketRole::listener, &Channel::role);
  const bool is_calm =
      !groups[0][0]->edge.abnormal && std::ranges::none_of(channels, [](const Channel& one) {
        return one.unread > 0 || (one.role == SocketRole::accepted && !one.hung_up &&
                                  one.last_speaker == Speaker::peer);
      });
  const auto held_up =
      std::ranges::find_if(groups, [](auto& one) { return may_be_held_up(*one[0]); });
  if (held_up != groups.end()) std::rotate(groups.begin(), held_up, held_up + 1);
  if (listener != channels.end() && is_calm && held_up == groups.end()) {
    return TaskVerdict{
        {Verdict::State::idle,
         fmt::format("Idle: it waits for connections on {}, and none of its {} waits for "
                     "a lock. Nothing is queued.",
                     listener->name, counted(graph.of(suspect).size(), roll.noun))}};
  }
  constexpr size_t kMostTold = 2;
  std::vector<std::string> told;
  for (const auto& group : std::span(groups).first(std::min(groups.size(), kMostTold))) {
    if (!told.empty() && group[0] == groups[0][0]->next && group.size() == 1) continue;
    told.push_back(chain_or_place_words(chain_from(*group[0]), threads_of(group), 200));
  }
  return TaskVerdict{{Verdict::State::unclear,
                      fmt::format("Unclear: {}. Nothing shows whether that is as it should be; "
                                  "`hotstack dump {}` lists all {}s.",
                                  fmt::join(told, "; "), suspect.process.pid, roll.noun)},
                     groups[0][0]->edge.abnormal || held_up != groups.end()};
}

}  // namespace

std::optional<TaskVerdict> judge_tasks(const Profile& profile, Findings& findings) {
  std::vector<Thread> tasks = task_threads(profile, true);
  if (tasks.empty()) return std::nullopt;
  const Profile part = task_part(profile, std::move(tasks));
  Waits waits(part);
  std::vector<Suspect> suspects;
  for (Suspect& one : suspects_of(part, waits, Whose::tasks)) {
    if (!one.threads.empty()) suspects.push_back(std::move(one));
  }
  std::vector<Suspect> carriers = suspects_of(profile, waits, Whose::targets);

  Findings spins;
  std::vector<const Suspect*> everyone;
  for (Suspect& suspect : suspects) {
    suspect.begin = carriers[suspect.index()].begin;
    find_task_spins(suspect, spins);
    everyone.push_back(&suspect);
  }
  std::vector<const Finding*> troubles;
  for (const Finding& finding : spins) troubles.push_back(&finding);
  const WaitGraph graph(everyone, troubles);
  Findings found = spins;
  find_deadlocks(graph, found);
  find_blocked(suspects, graph, found);
  for (const Suspect& suspect : suspects) find_task_growth(suspect, found);

  std::erase_if(findings, [&](const Finding& one) {
    return one.kind == FindingKind::spin &&
           carries_spinners(one, carriers[one.processes[0]], spins);
  });
  const auto is_of_poller = [&](const Finding& one, const std::vector<uint32_t>& processes) {
    return one.kind == FindingKind::blocked && one.processes == processes && !one.tids.empty() &&
           !reaches_program(profile, one.stacks[0].stack);
  };
  for (Finding& finding : findings) {
    for (const Suspect& suspect : suspects) {
      if (is_of_poller(finding, {suspect.index()})) finding.text += caller_words(suspect, graph);
      if (finding.kind == FindingKind::retry && finding.processes[0] == suspect.index() &&
          !reaches_program(profile, finding.stacks[0].stack))
        finding.text += retrier_words(suspect, graph);
    }
  }
  for (Finding& finding : found) {
    const std::string& noun = part.processes[finding.processes[0]].facts.roll.noun;
    mark_as_of_tasks(finding, noun.empty() ? "task" : noun);
    if (finding.gist.find(kForOutputOfEnded) != std::string::npos)
      finding.text += keeper_words(profile.processes[finding.processes[0]]);
    // The thread that polls for all tasks has a part of the same story, and none of their names.
    const auto of_poller = std::ranges::find_if(findings, [&](const Finding& one) {
      return finding.kind == one.kind && is_of_poller(one, finding.processes);
    });
    if (of_poller != findings.end()) {
      finding.text += " Meanwhile " + of_poller->gist + ".";
    }
    // Threads that pile up with the tasks tell less than those.
    const bool grows = finding.kind == FindingKind::task_growth;
    findings.insert(grows ? findings.begin() : of_poller, std::move(finding));
  }
  auto verdict = findings.empty() ? judge_untroubled(suspects[0], graph) : std::nullopt;
  if (verdict) verdict->callers = caller_words(suspects[0], graph);
  return verdict;
}

}  // namespace hotstack
