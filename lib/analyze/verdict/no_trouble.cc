#include "analyze/verdict/no_trouble.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analyze/findings/detectors.h"
#include "analyze/findings/progress.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/verdict/heat.h"
#include "analyze/waits/phrases.h"

namespace hotstack {
namespace {

using enum Verdict::State;

constexpr double kNotableCpuPercent = 10;

// A core's process is gone, and so is a command that hotstack has seen to its end.
bool may_live_on(const Suspect& suspect) {
  const Process& process = suspect.process;
  return !process.exited && process.outcome.status < 0 && !process.facts.usage.empty();
}

std::string command_for(const Suspect& suspect, std::string_view options) {
  if (!may_live_on(suspect))
    return suspect.is_snapshot() ? "a recording of a live process" : "a longer recording";
  return fmt::format("`hotstack {}{}`", suspect.process.pid, options);
}

std::string titled(const Suspect& suspect, std::string text) {
  const std::string& title = suspect.process.facts.title;
  if (title.empty() || text.find(title) != text.npos) return text;
  return text.insert(text.find(": ") + 2, "[" + title + "] ");
}

std::optional<Verdict> judge_running(const std::vector<Suspect>& suspects) {
  const Heat heat = heat_of(suspects);
  const Suspect& hottest = *heat.hottest;
  if (heat.polling * 10 > heat.samples * 9) {
    return Verdict{
        unclear,
        fmt::format("Unclear: it waits, by polling, for {}. The CPU time is only that wait; "
                    "`hotstack --children` on the job's launcher shows whom it waits for.",
                    heat.polled)};
  }
  if (hottest.is_snapshot()) {
    if (heat.samples == 0) return std::nullopt;
    return Verdict{
        unclear,
        fmt::format(
            "Unclear: {} running{}. One snapshot cannot tell whether that gets anywhere; {} can.",
            counted(heat.samples, "thread") + (heat.samples == 1 ? " is" : " are"), heat.place,
            command_for(hottest, "")),
        heat.tids};
  }
  const bool all_ended =
      suspects[0].process.outcome.status == 0 ||
      std::ranges::all_of(suspects, [](auto& one) { return one.process.exited; });
  if (all_ended) {
    return Verdict{heat.cpu_percent() >= kNotableCpuPercent ? busy : unclear,
                   fmt::format("Ended: it ran for {} at {}, and nothing was found wrong.",
                               duration_words(heat.span), heat.words()),
                   heat.tids};
  }
  std::optional<Headway> progress = progress_of(hottest);
  if (!progress && std::ranges::any_of(suspects, &Suspect::came_and_went))
    progress = {"starts processes that end"};
  // What its children read as they start counts as its own.
  if (const std::string failures = failed_children_words(hottest);
      progress && !progress->takes_input && !failures.empty()) {
    return Verdict{unclear,
                   fmt::format("Unclear: it uses {}, and starts one child after another. {}",
                               heat.words(), failures),
                   heat.tids};
  }
  if (progress) {
    return Verdict{busy,
                   titled(hottest, fmt::format("Busy, and getting on: {}; it {}.", heat.words(),
                                               progress->words)),
                   heat.tids};
  }
  if (heat.cpu_percent() < kNotableCpuPercent) return std::nullopt;
  return Verdict{
      unclear,
      titled(hottest,
             fmt::format("Unclear: it uses {}, with no input or output to tell whether that gets "
                         "anywhere; {} shows whether it moves on.",
                         heat.words(), command_for(hottest, " -d 60"))),
      heat.tids};
}

// `for connections on TCP 0.0.0.0:80`; empty if it does not wait for work.
std::string work_words(std::span<const Waiter* const> group) {
  const Waiter& first = *group[0];
  if (group.size() > 1 && waits_for_work(first)) return "for work";
  if (!first.serves || first.edge.abnormal) return "";
  const DescriptorCensus& census = first.suspect->process.facts.census;
  const auto wait = std::ranges::find(census.waits, first.thread->tid, &ChannelWait::tid);
  std::string words = "for requests from its clients";
  for (const int fd : wait != census.waits.end() ? wait->reads : std::vector<int>()) {
    const Channel* channel = census.channel(fd);
    if (channel == nullptr) continue;
    if (channel->role == SocketRole::listener) return "for connections on " + channel->name;
    if (channel->kind == ObjectKind::terminal)
      words = "for input from the terminal " + channel->name;
  }
  return words;
}

// A runtime that runs its tasks on a few threads looks idle whatever those tasks wait for.
bool hides_tasks(const Waiter* waiter) {
  const Profile& profile = waiter->profile();
  return std::ranges::any_of(profile.stacks.frames(waiter->run->stack), [&](FrameId id) {
    return profile.frames[id].role == FrameRole::scheduler;
  });
}

// Behind the thread of its pool that holds the lock while it waits for work.
bool queues_for_work(const Waiter& waiter) {
  const Waiter* holder = waiter.next;
  if (holder == nullptr) return false;
  if (waiter.edge.thing == Awaiting::lock && holder->serves) return true;
  return (waiter.edge.thing == Awaiting::lock || waiter.edge.thing == Awaiting::file_lock) &&
         (holder->serves || waits_for_work(*holder) || has_word(holder->wait->what, "receive")) &&
         is_leader_of_pool(*holder, waiter);
}

// Its helpers have no work just because the thread that should take it in is elsewhere.
bool leaves_its_port_alone(const Suspect& suspect, std::span<const Waiter* const> waiters) {
  const auto is_unwatched = [](const Channel& one) {
    return one.role == SocketRole::listener && !one.watched;
  };
  return std::ranges::any_of(suspect.process.facts.census.channels, is_unwatched) &&
         std::ranges::none_of(waiters, &Waiter::serves);
}

// Light traffic takes too little CPU time to show in the samples.
std::optional<Verdict> judge_light_load(std::span<const Suspect> suspects, const WaitGraph& graph) {
  constexpr size_t kFewestEnded = 3;
  constexpr double kFewestCalls = 8;  // a second
  for (const Suspect& suspect : suspects) {
    const auto waiters = graph.of(suspect);
    const auto server = std::ranges::find(waiters, true, &Waiter::serves);
    if (server == waiters.end() || suspect.is_brief() || suspect.span() < std::chrono::seconds(1))
      continue;
    const auto came_and_went = [&](const Thread* one) {
      return one->runs[0].start > suspect.begin && graph.find(suspect, one->tid) == nullptr;
    };
    if ((*server)->unwoken * 2 > suspect.span()) continue;
    const Effort effort((*server)->thread->runs);
    std::string sign;
    if (std::cmp_greater_equal(std::ranges::count_if(suspect.threads, came_and_went),
                               kFewestEnded)) {
      sign = "starts threads that end";
    } else if (static_cast<double>(effort.io_calls) >= kFewestCalls * in_seconds(effort.span) &&
               effort.bytes_written > 16 * effort.io_calls) {
      sign = "keeps writing";
    } else {
      continue;
    }
    return Verdict{busy, fmt::format("Busy, and getting on: {}; {} {} between its waits {}.",
                                     heat_of(suspects).words(), waiter_words(**server, suspect),
                                     sign, work_words({&*server, 1}))};
  }
  return std::nullopt;
}

// `nginx (pid 7), which reads 3 KiB a second`, of a child that gets on; else empty.
std::string busy_child_words(const Suspect& home, const WaitGraph& graph) {
  for (const Waiter& one : graph.waiters()) {
    if (one.suspect->process.parent != home.process.pid || !one.is_main()) continue;
    auto progress = progress_of(*one.suspect);
    if (!progress && judge_light_load({one.suspect, 1}, graph)) progress = {"serves a light load"};
    if (progress) return fmt::format("{}, which {}", waiter_words(one, home), progress->words);
  }
  return "";
}

// A server's master is idle whatever its workers do.
Verdict with_children(Verdict verdict, const std::vector<Suspect>& suspects,
                      const WaitGraph& graph) {
  const Suspect& home = suspects[0];
  const uint32_t children = home.process.facts.census.live_children;
  if (verdict.state == busy || suspects.size() > 1 || children == 0) return verdict;
  const std::string command = command_for(home, " --children");
  const std::string at_work = busy_child_words(home, graph);
  if (verdict.state == unclear) {
    const Waiter* culprit = graph.culprit_in(home);
    if (!at_work.empty() && culprit != nullptr && culprit->edge.thing == Awaiting::condition) {
      verdict.text = fmt::format("Unclear: {}, perhaps for its child {}; {} tells more.",
                                 chain_words({&culprit, 1}), at_work, command);
    }
    return verdict;
  }
  for (const Waiter& one : graph.waiters()) {
    if (one.trouble == nullptr || one.suspect->process.parent != home.process.pid) continue;
    return {unclear, fmt::format("Unclear: it is idle itself, but its child {} {}; {} tells more.",
                                 waiter_words(one, home), one.trouble->gist, command)};
  }
  if (!at_work.empty()) {
    return {busy, fmt::format("Busy, through its child {}. It is idle itself; {} tells more.",
                              at_work, command)};
  }
  // A chain that ends in another process has told of that one.
  if (std::ranges::all_of(verdict.tids, [&](pid_t tid) { return home.thread(tid) != nullptr; })) {
    verdict.text +=
        fmt::format(" That does not cover its {}; {} does.",
                    children == 1 ? "child" : fmt::format("{} children", children), command);
  }
  return verdict;
}

// `callers` is a sentence to follow the chain.
Verdict judge_chain(const std::vector<const Waiter*>& group, const WaitGraph& graph,
                    std::string_view callers = "") {
  const std::vector<const Waiter*> chain = chain_from(*group[0]);
  const Suspect& home = *chain[0]->suspect;
  const Waiter& end = *chain.back();
  const std::string words = chain_words(chain, threads_of(group), 360);
  const std::vector<pid_t> tids = {chain[0]->thread->tid, end.thread->tid};
  const auto ended = graph.ended_children_of(home);
  const auto is_rest = [](const Suspect* child) { return child->process.name == "sleep"; };
  const size_t rests = std::ranges::count_if(ended, is_rest);
  const std::string failures = failed_children_words(home);
  // The last sample may fall between two children, and then has no edge.
  if ((chain[0]->edge.thing == Awaiting::child || chain[0]->wait->kind == WaitKind::child) &&
      rests >= 2 &&
      (end.run->state != ThreadState::running || end.stayed < std::chrono::seconds(1))) {
    return {
        unclear,
        fmt::format(
            "Unclear: {} has run `sleep` at least {} times in {}, as a loop does that polls for "
            "something or tries it again. {}{} shows what it runs in between.",
            waiter_words(*chain[0], home), rests, duration_words(home.span()),
            failures.empty() ? "" : failures + " ", command_for(home, " --children")),
        tids};
  }
  if (end.suspect != &home) {
    size_t done = 0;
    for (const Waiter* one : chain)
      done = std::max(done, graph.ended_children_of(*one->suspect).size());
    if (done > 0 && end.trouble == nullptr && end.run->state == ThreadState::running) {
      return {
          busy,
          fmt::format("Busy, through another process: {}. Before that, at least {} ended.", words,
                      done == 1 ? "1 other child" : fmt::format("{} other children", done)),
          tids};
    }
    if (const auto progress = progress_of(*end.suspect)) {
      return {busy,
              fmt::format("Busy, through another process: {}. That one uses {}, and {}.", words,
                          heat_of({end.suspect, 1}).words(), progress->words),
              tids};
    }
    // Of several descriptors that one polls, the chain may follow the wrong one.
    const bool is_plain = std::ranges::none_of(chain, [](const Waiter* one) {
      return (one->edge.abnormal && !queues_for_work(*one)) ||
             (one->edge.inferred && one->edge.thing == Awaiting::channel);
    });
    const Flow flow = chain[0]->edge.flow;
    const bool awaits_answer =
        flow == Flow::answer || (flow == Flow::data_from_socket && !chain[0]->serves);
    if (is_plain && end.serves && !awaits_answer && !home.is_snapshot())
      return {idle, "Idle: " + words + ".", tids};
  }
  std::string advice =
      fmt::format("Nothing shows whether that is as it should be; {} shows whether it lasts.",
                  command_for(home, " -d 60"));
  if (home.span() >= std::chrono::seconds(25) && chain[0]->stayed * 10 >= home.span() * 9) {
    advice = fmt::format("That has lasted for {}, but nothing shows whether it is as it should be.",
                         duration_words(chain[0]->stayed));
  }
  if (home.is_snapshot())
    advice = "One snapshot cannot tell for how long; " + command_for(home, "") + " can.";
  const Disposition& disposition = end.suspect->process.facts.disposition;
  if (disposition.calls_unseen && end.wait->kind == WaitKind::timer &&
      end.unwoken < end.stayed / 2) {
    advice = "Calls that fail between its sleeps show only to root, with perf events.";
  }
  constexpr uint32_t kManyConnects = 10;
  for (const CallTally* tally : recent_calls(home, *chain[0]->thread)) {
    if (tally->syscall != "connect" || tally->result != CallTally::kSomeData ||
        tally->count < kManyConnects)
      continue;
    advice = fmt::format("It has connected to {} again and again, {} times in {}.", tally->object,
                         tally->count, duration_words(tally->until - tally->since));
  }
  if (!end.edge.unseen.empty())
    advice = fmt::format("`hotstack {}` shows what that one does.", end.edge.unseen[0].pid);
  if (!failures.empty()) advice = failures;
  return {unclear,
          titled(home,
                 fmt::format("Unclear: {}.{} {}",
                             chain_or_place_words(chain, threads_of(group), 360), callers, advice)),
          tids};
}

Verdict judge_waiting(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                      const std::optional<TaskVerdict>& on_tasks) {
  constexpr size_t kMostTold = 3;
  std::vector<const Waiter*> waiters;
  for (const Suspect& suspect : suspects)
    waiters.insert(waiters.end(), graph.of(suspect).begin(), graph.of(suspect).end());
  if (waiters.empty()) return {unclear, "Unclear: no thread was left at the end of the profile."};
  const Suspect& home = *waiters[0]->suspect;
  const auto groups = group_alike(waiters);

  Verdict verdict{idle};
  std::vector<std::string> told;
  std::map<std::string, const Suspect*> first_to_wait;
  const bool is_unattended = leaves_its_port_alone(home, waiters);
  bool has_queue = false;
  for (const auto& group : groups) {
    const Waiter& first = *group[0];
    // A wait that no idle program makes, or a request that is still out, though not for long.
    const bool is_pending = first.edge.abnormal || first.edge.flow == Flow::answer;
    if (is_pending && (home.is_snapshot() || first.edge.lasted >= std::chrono::milliseconds(300)) &&
        !queues_for_work(first)) {
      const bool polls_for_tasks = on_tasks && !reaches_program(first.profile(), first.run->stack);
      return judge_chain(group, graph, polls_for_tasks ? on_tasks->callers : "");
    }
    const std::string work = is_unattended ? "" : work_words(group);
    if (work.empty()) continue;
    const DescriptorCensus& census = first.suspect->process.facts.census;
    const auto is_queue = [](const Channel& one) {
      return one.has_many_datagrams() ||
             (one.unread > 0 && one.role != SocketRole::plain && one.role != SocketRole::client);
    };
    if (told.size() == kMostTold) continue;
    has_queue = has_queue || (!census.taken && told.empty()) ||
                std::ranges::any_of(census.channels, is_queue);
    // A server's workers are all alike.
    if (const auto [known, added] = first_to_wait.try_emplace(work, first.suspect);
        known->second != first.suspect)
      continue;
    if (group.size() == 1 && first.is_main()) verdict.tids.push_back(first.thread->tid);
    told.insert(first.serves ? told.begin() : told.end(),
                fmt::format("{} {} {}", waiter_words(first, *first.suspect, threads_of(group)),
                            group.size() > 1 ? "wait" : "waits", work));
  }
  if (on_tasks && on_tasks->has_work) return on_tasks->verdict;
  if (std::ranges::any_of(waiters, hides_tasks)) {
    if (on_tasks) return on_tasks->verdict;
    return {unclear,
            "Unclear: its threads have no task to run. Whether its tasks wait for work or for each "
            "other does not show in their stacks."};
  }
  const auto unanswered =
      std::ranges::count_if(home.process.facts.census.channels, [](const Channel& one) {
        return one.role == SocketRole::accepted && !one.hung_up &&
               one.last_speaker == Speaker::peer && one.still >= std::chrono::seconds(1);
      });
  if (!told.empty() && unanswered > 0) {
    return {unclear,
            titled(home,
                   fmt::format("Unclear: {}, but on {} the client spoke last. That is a long "
                               "poll, or a request that gets no answer; {} shows whether it lasts.",
                               fmt::join(told, "; "), counted(unanswered, "connection"),
                               command_for(home, " -d 60")))};
  }
  // A pool has no work also when the result that another thread waits for will never come.
  const auto awaits_result = [](const Waiter* one) {
    const Frame* frame = user_frame(one->profile(), one->run->stack);
    return waits_for_result(*one) && frame != nullptr && frame->role == FrameRole::program;
  };
  if (std::ranges::none_of(waiters, &Waiter::serves)) {
    for (const auto& group : groups) {
      if (awaits_result(group[0])) return judge_chain(group, graph);
    }
  }
  if (!told.empty() && !has_queue) {
    if (auto load = judge_light_load(suspects, graph)) return std::move(*load);
    for (const auto& group : groups) {
      if (may_be_held_up(*group[0])) return judge_chain(group, graph);
    }
    verdict.text = fmt::format("Idle: {}. Nothing is queued.", fmt::join(told, "; "));
    if (suspects.size() == 1) verdict.text = titled(home, verdict.text);
    return verdict;
  }
  const Waiter* culprit = graph.culprit_in(home);
  // An event loop's own stack tells nothing.
  if (on_tasks && culprit != nullptr && culprit->wait->kind == WaitKind::events &&
      culprit->edge.thing == Awaiting::nothing) {
    return on_tasks->verdict;
  }
  const auto own = std::ranges::find_if(
      groups, [&](auto& group) { return std::ranges::count(group, culprit) > 0; });
  return judge_chain(own != groups.end() ? *own : groups[0], graph);
}

}  // namespace

Verdict judge_without_trouble(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                              const std::optional<TaskVerdict>& on_tasks) {
  if (!suspects.empty() && suspects[0].profile.samples() == 0 &&
      (suspects[0].process.exited || suspects[0].process.outcome.status >= 0)) {
    return {unclear, "Ended: it was gone before the first sample."};
  }
  const auto tells_state = [](const Suspect& suspect) {
    return std::ranges::any_of(
        suspect.threads, [](auto* one) { return one->runs.back().state != ThreadState::unknown; });
  };
  if (std::ranges::none_of(suspects, tells_state)) {
    return {unclear,
            "Unclear: the input does not tell running from waiting; `hotstack PID` on the process "
            "does."};
  }
  if (auto verdict = judge_running(suspects)) return std::move(*verdict);
  return with_children(judge_waiting(suspects, graph, on_tasks), suspects, graph);
}

}  // namespace hotstack
