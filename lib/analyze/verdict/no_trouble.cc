#include "analyze/verdict/no_trouble.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/progress.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/waits/phrases.h"

namespace hotstack {
namespace {

using enum Verdict::State;

constexpr double kNotableCpuPercent = 10;

// Where the running samples of some processes are.
struct Heat {
  Nanos cpu{};
  Nanos span{};
  uint64_t samples = 0;
  uint64_t polling = 0;
  std::string polled;  // the wait and its place
  std::string place;   // `mostly in deflate`
  std::vector<pid_t> tids;
  const Suspect* hottest = nullptr;

  double cpu_percent() const { return percent_of(in_seconds(cpu), in_seconds(span)); }
  std::string words() const {
    const double percent = cpu_percent();
    return (percent > 150 ? fmt::format("{:.1f} CPUs", percent / 100)
                          : fmt::format("{:.{}f}% of a CPU", percent, percent < 1 ? 1 : 0)) +
           place;
  }
};

// The innermost function that has a name, and is not the system's if any is not.
const Frame* working_frame(const Profile& profile, StackId stack) {
  const Frame* fallback = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (frame.kind == FrameKind::unnamed || frame.kind == FrameKind::kernel ||
        frame.function.starts_with('['))
      continue;
    if (!is_plumbing(profile, frame)) return &frame;
    if (fallback == nullptr) fallback = &frame;
  }
  return fallback != nullptr && !fallback->function.starts_with("__libc_start") ? fallback
                                                                                : nullptr;
}

Heat heat_of(std::span<const Suspect> suspects) {
  Heat heat;
  std::map<StackId, std::pair<uint64_t, pid_t>> stacks;
  Nanos most{-1};
  for (const Suspect& suspect : suspects) {
    const Nanos before = heat.cpu;
    heat.span = std::max(heat.span, suspect.end);
    for (const Thread* thread : suspect.threads) {
      for (const Run& run : thread->runs) {
        heat.cpu += run.cpu_time;
        if (run.state == ThreadState::running)
          stacks[run.stack] = {stacks[run.stack].first + run.count, thread->tid};
      }
    }
    if (heat.cpu - before <= most || suspect.threads.empty()) continue;
    most = heat.cpu - before;
    heat.hottest = &suspect;
  }
  if (suspects.size() == 1) heat.span = suspects[0].span();

  const Profile& profile = suspects[0].profile;
  struct Share {
    uint64_t samples = 0;
    uint64_t most = 0;
    const Frame* frame = nullptr;
    pid_t tid = 0;
  };
  std::map<std::string_view, Share> functions;
  uint64_t most_polling = 0;
  for (const auto& [stack, seen] : stacks) {
    const auto [samples, tid] = seen;
    heat.samples += samples;
    if (const std::string wait = polled_wait(profile, stack); !wait.empty()) {
      heat.polling += samples;
      if (samples > most_polling) heat.polled = wait + caller_of_polled_wait(profile, stack);
      most_polling = std::max(most_polling, samples);
    }
    const Frame* frame = working_frame(profile, stack);
    if (frame == nullptr) continue;
    Share& share = functions[frame->function];
    share.samples += samples;
    if (samples > share.most) share = {share.samples, samples, frame, tid};
  }
  const auto top =
      std::ranges::max_element(functions, {}, [](auto& entry) { return entry.second.samples; });
  if (top == functions.end() || (heat.samples < 10 && !suspects[0].is_snapshot())) return heat;
  const double percent =
      percent_of(static_cast<double>(top->second.samples), static_cast<double>(heat.samples));
  const std::string function = frame_words(*top->second.frame);
  heat.place = percent >= 50  ? ", mostly in " + function
               : percent < 20 ? ", spread over many functions"
                              : fmt::format(", spread over many functions, with {:.0f}% in {}",
                                            percent, function);
  heat.tids = {top->second.tid};
  return heat;
}

std::string command_for(const Suspect& suspect, std::string_view options) {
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
                         "anywhere. {} shows whether it moves on.",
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

Verdict judge_chain(const std::vector<const Waiter*>& group) {
  const std::vector<const Waiter*> chain = chain_from(*group[0]);
  const Suspect& home = *chain[0]->suspect;
  const Waiter& end = *chain.back();
  const std::string words = chain_words(chain, threads_of(group), 360);
  const std::vector<pid_t> tids = {chain[0]->thread->tid, end.thread->tid};
  if (end.suspect != &home) {
    if (const auto progress = progress_of(*end.suspect)) {
      return {busy,
              fmt::format("Busy, through another process: {}. That one uses {}, and {}.", words,
                          heat_of({end.suspect, 1}).words(), progress->words),
              tids};
    }
    const bool is_plain = std::ranges::none_of(chain, [](auto* one) { return one->edge.abnormal; });
    const Flow flow = chain[0]->edge.flow;
    const bool awaits_answer =
        flow == Flow::answer || (flow == Flow::data_from_socket && !chain[0]->serves);
    if (is_plain && end.serves && !awaits_answer && !home.is_snapshot())
      return {idle, "Idle: " + words + ".", tids};
  }
  std::string advice =
      fmt::format("Nothing shows whether that is as it should be; {} shows whether it lasts.",
                  command_for(home, " -d 60"));
  if (home.is_snapshot())
    advice = "One snapshot cannot tell for how long; " + command_for(home, "") + " can.";
  const Disposition& disposition = end.suspect->process.facts.disposition;
  if (disposition.calls_unseen && end.wait->kind == WaitKind::timer &&
      end.unwoken < end.stayed / 2) {
    advice = "Calls that fail between its sleeps show only to root, with perf events.";
  }
  if (!end.edge.unseen.empty())
    advice = fmt::format("`hotstack {}` shows what that one does.", end.edge.unseen[0].pid);
  return {unclear,
          titled(home, fmt::format("Unclear: {}. {}",
                                   chain_or_place_words(chain, threads_of(group), 360), advice)),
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
  bool has_queue = false;
  for (const auto& group : groups) {
    const Waiter& first = *group[0];
    // A wait that no idle program makes, or a request that is still out, though not for long.
    const bool is_pending = first.edge.abnormal || first.edge.flow == Flow::answer;
    if (is_pending && (home.is_snapshot() || first.edge.lasted >= std::chrono::milliseconds(300)) &&
        !(first.next != nullptr && first.next->serves && first.edge.thing == Awaiting::lock)) {
      return judge_chain(group);
    }
    const std::string work = work_words(group);
    if (work.empty() || told.size() == kMostTold) continue;
    told.push_back(fmt::format("{} {} {}", waiter_words(first, *first.suspect, threads_of(group)),
                               group.size() > 1 ? "wait" : "waits", work));
    const DescriptorCensus& census = first.suspect->process.facts.census;
    has_queue =
        has_queue || !census.taken || std::ranges::any_of(census.channels, [](const Channel& one) {
          return one.unread > 0 && one.role != SocketRole::plain && one.role != SocketRole::client;
        });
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
            titled(home, fmt::format("Unclear: {}, but on {} the client spoke last. Those are long "
                                     "polls, or requests that get no answer.",
                                     fmt::join(told, "; "), counted(unanswered, "connection")))};
  }
  // A pool has no work also when the result that another thread waits for will never come.
  const auto awaits_result = [](const Waiter* one) {
    const Frame* frame = user_frame(one->profile(), one->run->stack);
    return waits_for_result(*one) && frame != nullptr && frame->role == FrameRole::program;
  };
  if (std::ranges::none_of(waiters, &Waiter::serves)) {
    for (const auto& group : groups) {
      if (awaits_result(group[0])) return judge_chain(group);
    }
  }
  if (!told.empty() && !has_queue) {
    verdict.text = titled(home, fmt::format("Idle: {}. Nothing is queued.", fmt::join(told, "; ")));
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
  return judge_chain(own != groups.end() ? *own : groups[0]);
}

}  // namespace

Verdict judge_without_trouble(const std::vector<Suspect>& suspects, const WaitGraph& graph,
                              const std::optional<TaskVerdict>& on_tasks) {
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
  return judge_waiting(suspects, graph, on_tasks);
}

}  // namespace hotstack
