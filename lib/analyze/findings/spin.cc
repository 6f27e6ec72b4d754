#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/findings/loop.h"
#include "analyze/findings/progress.h"

namespace hotstack {
namespace {

constexpr Nanos kShortestSpin = std::chrono::milliseconds(400);
constexpr Nanos kShortestLateSpin = std::chrono::seconds(1);

struct Spinner {
  const Thread* thread;
  Effort effort;
  Loop loop;
  std::string syscall;
  bool began_late;
  std::string cause;  // a sentence
};

// The share of the samples in `runs` that pass `test`, in percent.
template <class Test>
double percent_where(std::span<const Run> runs, const Test& test) {
  double part = 0;
  double whole = 0;
  for (const Run& run : runs) {
    whole += run.count;
    part += test(run) ? run.count : 0;
  }
  return percent_of(part, whole);
}

// The same for a costly test of their stacks.
template <class Test>
double percent_on_stacks(std::span<const Run> runs, const Test& test) {
  std::map<StackId, bool> answers;
  return percent_where(runs, [&](const Run& run) {
    const auto [known, added] = answers.try_emplace(run.stack);
    if (added) known->second = test(run.stack);
    return known->second;
  });
}

// A thread that never sleeps spins, however little of a crowded or throttled CPU it gets. One that
// does sleep waits for that CPU where it wakes: inside the call, far longer than the kernel works.
// With most of a CPU, it has too little time left for that.
bool never_rests(const Profile& profile, std::span<const Run> runs, const Effort& effort) {
  if (effort.samples < 5 || effort.cpu == Nanos(0)) return false;
  if (effort.cpu_percent() >= 90) return true;
  const auto is_waking = [&](const Run& run) {
    // A task does not rest in a futex: there its scheduler wakes other threads.
    const std::string& call = profile.calls[run.call].syscall;
    return kind_of_call(call) != WaitKind::unknown && (run.task == 0 || call != "futex");
  };
  return effort.running * 100 >= effort.samples * 99 &&
         (effort.cpu_percent() >= 60 || effort.kernel_percent() >= 30 ||
          percent_where(runs, is_waking) < effort.kernel_percent() + 25);
}

// To wait for an interpreter's global lock, or for those that help to collect the thread's garbage,
// is no more a rest than to wait for a CPU. Empty if the thread never does, or does little else.
std::vector<Run> with_turns_as_running(const Profile& profile, const Thread& thread) {
  // A runtime does not tell that of every sample.
  std::set<StackId> turns;
  std::set<StackId> seen;
  for (const Run& run : thread.runs) {
    if (run.note != NoteId::none && !profile.notes[run.note].awaited_turn().empty())
      turns.insert(run.stack);
    if (run.state == ThreadState::running || !seen.insert(run.stack).second) continue;
    if (is_collecting(profile, run.stack) && reaches_program(profile, run.stack))
      turns.insert(run.stack);
  }
  const auto running = std::ranges::find(thread.runs, ThreadState::running, &Run::state);
  const auto is_running = [](const Run& run) { return run.state == ThreadState::running; };
  if (turns.empty() || percent_where(thread.runs, is_running) < 10) return {};
  std::vector<Run> runs = thread.runs;
  for (Run& run : runs) {
    if (!turns.contains(run.stack)) continue;
    run.state = ThreadState::running;
    run.call = running->call;
  }
  return runs;
}

// All of the thread's runs if it spun throughout, else those since it last slept if it has spun
// since then for half of the profile.
std::span<const Run> spinning_runs(const Suspect& suspect, std::span<const Run> runs) {
  const auto spin_for = [&](Nanos least) {
    const Effort effort(runs);
    return effort.span >= std::max(least, suspect.span() / 2) &&
           never_rests(suspect.profile, runs, effort);
  };
  if (spin_for(kShortestSpin)) return runs;
  const auto slept = std::find_if(runs.rbegin(), runs.rend(),
                                  [](const Run& run) { return run.state != ThreadState::running; });
  runs = runs.last(slept - runs.rbegin());
  return spin_for(kShortestLateSpin) ? runs : std::span<const Run>();
}

// The system call that most samples were in, if any.
std::string usual_syscall(const Profile& profile, std::span<const Run> runs, uint64_t samples) {
  std::map<std::string_view, uint64_t> counts;
  for (const Run& run : runs) counts[profile.calls[run.call].syscall] += run.count;
  for (const auto& [name, count] : counts) {
    if (count * 2 > samples) return std::string(name);
  }
  return "";
}

struct Waker {
  std::string words;  // a sentence
  bool is_closed = false;
};

// What makes an event loop's wait end at once, each time.
std::optional<Waker> waker_of(const Suspect& suspect, const Thread& thread) {
  const DescriptorCensus& census = suspect.process.facts.census;
  const auto wait = std::ranges::find(census.waits, thread.tid, &ChannelWait::tid);
  if (wait == census.waits.end() || kind_of_call(wait->syscall) != WaitKind::events)
    return std::nullopt;
  if (!wait->not_open.empty() && !wait->syscall.starts_with("epoll")) {
    return Waker{fmt::format("{} returns at once for descriptor {}, which the process has closed.",
                             wait->syscall, wait->not_open[0]),
                 true};
  }
  const auto words = [&](const Channel& channel, std::string_view state) {
    return fmt::format("{} returns at once for descriptor {} ({}), {}.", wait->syscall, channel.fd,
                       channel.name, state);
  };
  for (const Channel& channel : census.channels) {
    if (channel.hung_up && channel.watched)
      return Waker{words(channel, "whose peer has closed it"), true};
  }
  for (const Channel& channel : census.channels) {
    if (channel.watched && channel.unread > 0 && channel.still > Nanos(0)) {
      return Waker{words(channel, channel.role == SocketRole::listener
                                      ? "whose connections it does not accept"
                                      : "whose data it does not read")};
    }
    if (channel.watched && channel.kind == ObjectKind::other &&
        channel.still > std::chrono::seconds(2))
      return Waker{words(channel, "which is ready, and which it does not read")};
    if (std::ranges::count(wait->writes, channel.fd) > 0 && channel.unsent == 0) {
      return Waker{words(channel, "which is writable, and to which it writes nothing")};
    }
  }
  return std::nullopt;
}

// A handler that returns has the instruction tried again.
std::string fault_words(const Suspect& suspect, std::span<const Run> runs, const CallTally& fault) {
  const Profile& profile = suspect.profile;
  std::map<FrameId, uint64_t> places;
  const Frame* handler = nullptr;
  uint64_t samples = 0;
  for (const Run& run : runs) {
    std::vector<FrameId> frames = profile.stacks.frames(run.stack);
    std::erase_if(frames, [&](FrameId id) { return profile.frames[id].kind == FrameKind::kernel; });
    const std::vector<FrameId> interrupted = interrupted_frames(profile, run.stack);
    // A sample in the handler may be cut off before what it has interrupted.
    if (frames.empty() || (interrupted.empty() && !is_complete(profile.stacks.end(run.stack))))
      continue;
    const size_t above = frames.size() - interrupted.size();
    if (!interrupted.empty() && above > 1) handler = &profile.frames[frames[above - 2]];
    places[interrupted.empty() ? frames[0] : interrupted[0]] += run.count;
    samples += run.count;
  }
  const auto usual = std::ranges::max_element(places, {}, [](auto& entry) { return entry.second; });
  if (usual == places.end() || usual->second * 10 < samples * 9) return "";
  return fmt::format(
      "One instruction gets {} at address {} again and again, since the handler{} returns to it.",
      fault.result, fault.object, handler != nullptr ? " " + frame_words(*handler) : "");
}

bool is_matching(const Profile& profile, StackId stack) {
  return std::ranges::any_of(profile.stacks.frames(stack), [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return frame.file.ends_with("/re/__init__.py") || frame.file.ends_with("/re.py") ||
           ((frame.role != FrameRole::program || is_system_frame(profile, frame) ||
             frame.line == 0) &&
            has_word(frame.function, "regex regexp regexec sre pcre preg onig"));
  });
}

std::string cause_of_spin(const Suspect& suspect, const Thread& thread, std::span<const Run> runs) {
  const std::vector<const CallTally*> calls = recent_calls(suspect, thread);
  // Few samples meet the handler. In between, the time in the kernel shows that the faults go on.
  const bool faults_on = calls.empty() && Effort(runs).kernel_percent() >= 50;
  const auto is_fault = [&](const CallTally& tally) {
    return tally.syscall.empty() && tally.tid == thread.tid &&
           (faults_on || std::ranges::count(calls, &tally) > 0);
  };
  const std::vector<CallTally>& all = suspect.process.facts.calls;
  if (std::ranges::count_if(all, is_fault) == 1) {
    std::string words = fault_words(suspect, runs, *std::ranges::find_if(all, is_fault));
    if (!words.empty()) return words;
  }
  if (const auto waker = waker_of(suspect, thread)) return waker->words;
  for (const CallTally* tally : calls) {
    if (tally->result == CallTally::kNoData && tally->count > 1 && !tally->object.empty()) {
      return fmt::format("Each {} of {} returns 0 for the end of its input (EOF).", tally->syscall,
                         tally->object);
    }
  }
  for (const FileProgress& file : suspect.process.facts.census.files) {
    if (file.bytes_per_second == 0) return fmt::format("It reads {} again and again.", file.name);
  }
  const auto yields = [&](const Run& run) {
    return suspect.profile.calls[run.call].syscall == "sched_yield";
  };
  if (percent_where(runs, yields) >= 40)
    return "It yields the CPU in each round: it waits, as for a spin lock or a flag, and that has "
           "not come.";
  for (const CallTally* tally : calls) {
    if (!tally->result.starts_with('E') && is_bottomless(tally->object)) {
      return fmt::format("It calls {} on {}, which has no end.", tally->syscall, tally->object);
    }
  }
  for (const CallTally* tally : calls) {
    if (tally->result == CallTally::kTimedWait && tally->count * 4 >= Effort(runs).samples)
      return "Its wait with a timeout ends at once, as when the deadline lies in the past.";
  }
  const auto matches = [&](StackId stack) { return is_matching(suspect.profile, stack); };
  return percent_on_stacks(runs, matches) < 95
             ? ""
             : "Its time goes to a regular expression, which may backtrack without end.";
}

std::string effort_words(const Profile& profile, const Spinner& first, double cpu, double kernel,
                         bool many) {
  std::string text = fmt::format("{} {:.0f}% of a CPU{}", cpu >= 90 ? "used" : "never rested, got",
                                 cpu, many ? " each" : "");
  if (first.began_late) text += " for the last " + duration_words(first.effort.span);
  if (kernel < 20) return text + " in user code";
  const std::string& call = first.syscall.empty() && first.loop.callee
                                ? profile.frames[*first.loop.callee].function
                                : first.syscall;
  return fmt::format("{}, {:.0f}% of it in the kernel{},", text, kernel,
                     call.empty() ? "" : " (" + call + ")");
}

// `rebuild (index.cc:88), under main (main.cc:9)`.
std::string loop_place(const Profile& profile, const Loop& loop) {
  const std::vector<FrameId> frames = profile.stacks.frames(loop.commonest);
  const Frame* found = &profile.frames[*loop.frame];
  // An interpreter's loop is that of the code which it runs.
  const auto inner = std::ranges::find(frames, found->function,
                                       [&](FrameId id) { return profile.frames[id].function; });
  const auto outer = std::find_if(
      inner, frames.end(), [&](FrameId id) { return !is_plumbing(profile, profile.frames[id]); });
  if (is_of_runtime(found->role) && !is_language(found->kind) && outer != frames.end() &&
      is_language(profile.frames[*outer].kind)) {
    found = &profile.frames[*outer];
  }
  const Frame& frame = *found;
  const Frame* caller = telling_caller(profile, loop.commonest, frame);
  std::string words =
      frame_words(frame) + (caller == nullptr ? "" : ", under " + frame_words(*caller));
  // Without lines, as in a packaged server, it is the callers that tell what the work is.
  std::vector<std::string_view> further;
  const Frame& named = caller != nullptr ? *caller : frame;
  bool passed = false;
  for (const FrameId id : frames) {
    const Frame& one = profile.frames[id];
    if (one.function == named.function) further.clear();
    if (passed && one.function != named.function && one.kind == FrameKind::native &&
        !is_plumbing(profile, one))
      further.push_back(one.function);
    passed = passed || one.function == named.function;
  }
  further.resize(named.line == 0 && further.size() > 2 ? std::min<size_t>(further.size() - 1, 3)
                                                       : 0);
  return further.empty() ? words : fmt::format("{} < {}", words, fmt::join(further, " < "));
}

std::string loop_words(const Profile& profile, const Loop& loop) {
  if (!loop.frame) return "";
  std::string text = " and";
  if (loop.lead_in > Nanos(0)) text += fmt::format(", after {},", duration_words(loop.lead_in));
  text += " never left " + loop_place(profile, loop);
  const Frame* usual = user_frame(profile, loop.commonest);
  if (loop.callback && (usual == nullptr || usual->role != FrameRole::program)) {
    text += ", which keeps calling " + frame_words(profile.frames[*loop.callback]);
  } else if (loop.shape == LoopShape::changing && usual != nullptr &&
             usual->kind != FrameKind::unnamed && !usual->function.starts_with('[') &&
             text.find(usual->function) == std::string::npos) {
    text += ", where it is most often in " + frame_words(*usual);
  }
  return text;
}

// What its runtime says that it does to the other threads: ` It is holding up a safepoint.`
std::string activity_words(const Suspect& suspect, const Thread& thread) {
  const NoteId note = thread.runs.back().note;
  if (note == NoteId::none || suspect.threads.size() < 2) return "";
  const std::string_view held = suspect.profile.notes[note].held();
  return held.empty() ? "" : fmt::format(" It is holding {}.", held);
}

// For a thread that a library gives one task after another.
bool helps_one_that_gets_on(const Suspect& suspect, const Thread& helper) {
  constexpr double kBusyPercent = 10;
  return std::ranges::any_of(suspect.threads, [&](const Thread* other) {
    return other != &helper && Effort(other->runs).cpu_percent() >= kBusyPercent &&
           progress_of(suspect, *other, other->runs);
  });
}

Finding spin_finding(const Suspect& suspect, const std::vector<Spinner>& spinners) {
  const Profile& profile = suspect.profile;
  ThreadList threads;
  double cpu = 0;
  double kernel = 0;
  for (const Spinner& spinner : spinners) {
    threads.push_back(spinner.thread);
    cpu += spinner.effort.cpu_percent();
    kernel += spinner.effort.kernel_percent();
  }
  const double all = 100.0 * static_cast<double>(threads.size());
  cpu = percent_of(cpu, all);
  kernel = percent_of(kernel, all);
  const Spinner& first = spinners[0];
  const Loop& loop = first.loop;
  const bool many = threads.size() > 1;
  const std::string& title = suspect.process.facts.title;

  Finding finding = suspect.finding(FindingKind::spin, threads);
  finding.stuck = threads;
  finding.gist = loop.frame ? "spins in " + loop_place(profile, loop) : "spins";
  finding.text =
      fmt::format("Spinning: {}{} {}{}", thread_words(profile, threads),
                  title.empty() ? "" : " [" + title + "]",
                  effort_words(profile, first, cpu, kernel, many), loop_words(profile, loop));
  if (finding.text.ends_with(',')) finding.text.pop_back();
  if (loop.shape == LoopShape::growing) {
    finding.text += fmt::format(". It recurses ever deeper, from {} to {}{} frames.",
                                loop.first_depth, loop.last_is_cut ? "over " : "", loop.last_depth);
  } else {
    const bool was_counted = suspect.process.facts.census.taken;
    finding.text += !first.cause.empty() ? ". " + first.cause
                    : was_counted ? ". No input is consumed and no output produced: an endless "
                                    "loop, or a long calculation."
                                  : ".";
  }
  if (!many) finding.text += activity_words(suspect, *first.thread);

  finding.facts = {{"cpu_percent", cpu},
                   {"kernel_percent", kernel},
                   {"mode", kernel >= 50 ? "kernel" : "user"},
                   {"seconds", in_seconds(first.effort.span)}};
  if (!first.syscall.empty()) finding.facts.push_back({"syscall", first.syscall});
  if (loop.frame) {
    const Frame& frame = profile.frames[*loop.frame];
    finding.facts.push_back({"function", frame.function});
    if (frame.line != 0) {
      finding.facts.push_back({"file", frame.file});
      finding.facts.push_back({"line", int64_t{frame.line}});
    }
    finding.facts.push_back({"shape", std::string(describe(loop.shape))});
  }
  finding.stacks = {{"spinner", first.thread->tid, loop.commonest}};
  return finding;
}

}  // namespace

void find_spins(const Suspect& suspect, Findings& findings) {
  if (suspect.came_and_went()) return;
  const Profile& profile = suspect.profile;
  std::set<const Thread*> explained;
  for (const Finding& finding : findings)
    explained.insert(finding.stuck.begin(), finding.stuck.end());
  // Threads in the same loop are one finding.
  std::map<std::tuple<std::string, LoopShape, bool, bool>, std::vector<Spinner>> alike;
  for (const Thread* thread : suspect.threads) {
    const std::vector<Run> own = with_turns_as_running(profile, *thread);
    const std::span<const Run> all = own.empty() ? thread->runs : own;
    const std::span<const Run> runs = spinning_runs(suspect, all);
    if (runs.empty() || explained.contains(thread)) continue;
    const auto is_wait = [&](StackId stack) { return !polled_wait(profile, stack).empty(); };
    if (percent_on_stacks(runs, is_wait) >= 50) continue;
    const Effort effort(runs);
    const Loop loop = find_loop(profile, runs, effort.kernel_percent() >= 20);
    // A loop that is woken in vain serves its other clients too, and may log.
    const auto progress = progress_of(suspect, *thread, runs);
    const auto waker = waker_of(suspect, *thread);
    const bool is_woken_in_vain = waker && waker->is_closed && progress && !progress->takes_input;
    if (progress && !is_woken_in_vain && loop.shape != LoopShape::growing) continue;
    if (loop.callback && helps_one_that_gets_on(suspect, *thread)) continue;
    const bool late = runs.size() < all.size();
    const std::string function = loop.frame ? profile.frames[*loop.frame].function : "";
    alike[{function, loop.shape, effort.kernel_percent() >= 50, late}].push_back(
        {thread, effort, loop, usual_syscall(profile, runs, effort.samples), late,
         cause_of_spin(suspect, *thread, runs)});
  }
  for (const auto& entry : alike) findings.push_back(spin_finding(suspect, entry.second));
}

}  // namespace hotstack
