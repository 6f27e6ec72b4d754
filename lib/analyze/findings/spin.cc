#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/findings/loop.h"

namespace hotstack {
namespace {

constexpr Nanos kShortestSpin = std::chrono::milliseconds(400);
constexpr Nanos kShortestLateSpin = std::chrono::seconds(1);

// What a thread used over some of its runs.
struct Effort {
  Nanos span{};
  Nanos cpu{};
  Nanos system{};
  uint64_t samples = 0;
  uint64_t running = 0;

  explicit Effort(std::span<const Run> runs) {
    if (runs.empty()) return;
    // The first sample has none before it to count CPU time from, unless the thread was known.
    span = runs.back().end() - runs.front().start - runs.back().period;
    for (const Run& run : runs) {
      cpu += run.cpu_time;
      system += run.system_time;
      samples += run.count;
      if (run.state == ThreadState::running) running += run.count;
    }
  }

  double cpu_percent() const {
    return std::min(100.0, percent_of(in_seconds(cpu), in_seconds(span)));
  }
  double kernel_percent() const {
    return std::min(100.0, percent_of(in_seconds(system), in_seconds(cpu)));
  }
  // A thread that never sleeps spins, however little of a crowded or throttled CPU it gets.
  bool spins() const {
    return samples >= 5 && cpu > Nanos(0) && (cpu_percent() >= 90 || running * 100 >= samples * 99);
  }
};

struct Spinner {
  const Thread* thread;
  Effort effort;
  Loop loop;
  std::string syscall;
  bool began_late;
  std::string io_call;  // if it may be serving
};

// All of the thread's runs if it spun throughout, else those since it last slept if it has spun
// since then for half of the profile.
std::span<const Run> spinning_runs(const Suspect& suspect, const Thread& thread) {
  std::span<const Run> runs = thread.runs;
  const auto spin_for = [&](Nanos least) {
    const Effort effort(runs);
    return effort.spins() && effort.span >= std::max(least, suspect.span() / 2);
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

// Whether the process read or wrote from each reading of it to the next, from `since` on.
bool keeps_moving_data(const Process& process, Nanos since) {
  const std::vector<Usage>& usage = process.facts.usage;
  const std::span later(std::ranges::lower_bound(usage, since, {}, &Usage::time), usage.end());
  // A reading can come right after another.
  const auto stalls = [](const Usage& a, const Usage& b) {
    return b.io == a.io && b.time - a.time >= std::chrono::milliseconds(50);
  };
  return later.size() >= 3 && later.back().io > later.front().io &&
         std::ranges::adjacent_find(later, stalls) == later.end();
}

// A server at full load never rests either. Unlike a loop that is woken in vain, it does some work
// between its calls for input and output, and data flows. Returns the commonest of late.
std::string serving_call(const Suspect& suspect, std::span<const Run> runs, uint64_t samples) {
  std::map<std::string_view, uint64_t> of_late;
  uint64_t in_calls = 0;
  for (const Run& run : runs) {
    const std::string& syscall = suspect.profile.calls[run.call].syscall;
    const WaitKind kind = syscall.empty() ? WaitKind::unknown : kind_of_call(syscall);
    if (kind != WaitKind::events && kind != WaitKind::descriptor) continue;
    in_calls += run.count;
    if (run.end() >= (runs.front().start + runs.back().end()) / 2) of_late[syscall] += run.count;
  }
  if (of_late.empty() || in_calls * 10 >= samples * 9 ||
      !keeps_moving_data(suspect.process, runs.front().start)) {
    return "";
  }
  return std::string(
      std::ranges::max_element(of_late, {}, [](auto& entry) { return entry.second; })->first);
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

std::string loop_words(const Profile& profile, const Loop& loop, bool many) {
  if (!loop.frame) return "";
  std::string text = " and";
  if (loop.lead_in > Nanos(0)) text += fmt::format(", after {},", duration_words(loop.lead_in));
  const Frame& frame = profile.frames[*loop.frame];
  const Frame* caller = telling_caller(profile, loop.commonest, frame);
  text +=
      fmt::format(" never left {}{}. {} stack ", frame_words(frame),
                  caller == nullptr ? "" : ", under " + frame_words(*caller), many ? "The" : "Its");
  if (loop.shape == LoopShape::growing) {
    return text + fmt::format("keeps growing, from {} to {}{} frames", loop.first_depth,
                              loop.last_is_cut ? "over " : "", loop.last_depth);
  }
  return text + (loop.shape == LoopShape::steady ? "stays put" : "keeps changing below that frame");
}

Finding spin_finding(const Suspect& suspect, const std::vector<Spinner>& spinners) {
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
  const bool many = threads.size() > 1;

  Finding finding = suspect.finding(FindingKind::spin, threads);
  finding.text = fmt::format("{}: {} {}{}", first.io_call.empty() ? "Spinning" : "Busy",
                             thread_words(suspect.profile, threads),
                             effort_words(suspect.profile, first, cpu, kernel, many),
                             loop_words(suspect.profile, first.loop, many));
  if (finding.text.ends_with(',')) finding.text.pop_back();
  finding.text += '.';
  if (!first.io_call.empty()) {
    std::set<std::string_view> calls;
    for (const Spinner& spinner : spinners) calls.insert(spinner.io_call);
    finding.text += fmt::format(
        " {} back to {}, and the process moves data throughout. Plain load looks like this, but so "
        "does a loop that logs.",
        many ? "They come" : "It comes", fmt::join(calls, " or "));
  }
  finding.facts = {{"cpu_percent", cpu},
                   {"kernel_percent", kernel},
                   {"mode", kernel >= 50 ? "kernel" : "user"},
                   {"seconds", in_seconds(first.effort.span)}};
  if (!first.syscall.empty()) finding.facts.push_back({"syscall", first.syscall});
  if (!first.io_call.empty()) finding.facts.push_back({"io_call", first.io_call});
  if (first.loop.frame) {
    const Frame& frame = suspect.profile.frames[*first.loop.frame];
    finding.facts.push_back({"function", frame.function});
    if (frame.line != 0) {
      finding.facts.push_back({"file", frame.file});
      finding.facts.push_back({"line", int64_t{frame.line}});
    }
    finding.facts.push_back({"shape", std::string(describe(first.loop.shape))});
  }
  finding.stacks = {{"spinner", first.thread->tid, first.loop.commonest}};
  return finding;
}

}  // namespace

void find_spins(const Suspect& suspect, Findings& findings) {
  if (suspect.came_and_went()) return;
  const Profile& profile = suspect.profile;
  // Threads in the same loop are one finding.
  std::map<std::tuple<std::string, LoopShape, bool, bool, bool>, std::vector<Spinner>> alike;
  for (const Thread* thread : suspect.threads) {
    const std::span<const Run> runs = spinning_runs(suspect, *thread);
    if (runs.empty()) continue;
    const Effort effort(runs);
    const bool in_kernel = effort.kernel_percent() >= 50;
    const Loop loop = find_loop(profile, runs, effort.kernel_percent() >= 20);
    const bool late = runs.size() < thread->runs.size();
    const std::string io_call =
        loop.shape == LoopShape::changing ? serving_call(suspect, runs, effort.samples) : "";
    const std::string function = loop.frame ? profile.frames[*loop.frame].function : "";
    alike[{function, loop.shape, in_kernel, late, io_call.empty()}].push_back(
        {thread, effort, loop, usual_syscall(profile, runs, effort.samples), late, io_call});
  }
  for (const auto& entry : alike) findings.push_back(spin_finding(suspect, entry.second));
}

}  // namespace hotstack
