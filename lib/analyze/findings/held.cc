#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

constexpr Nanos kLongHold = std::chrono::seconds(1);
constexpr Nanos kShortestHold = std::chrono::milliseconds(200);

// A time in which a thread was in one state and did not get on.
struct Hold {
  const Thread* thread = nullptr;
  const Run* run = nullptr;  // the longest
  Nanos length{};
  bool lasts = false;  // to the end of the profile
};

// A thread that is stuck inside the kernel may run there between its sleeps.
bool busy_in_kernel(const Profile& profile, const Run& run) {
  return run.state == ThreadState::running && profile.stacks.end(run.stack) == StackEnd::in_kernel;
}

std::optional<Hold> as_hold(const Suspect& suspect, const Thread& thread, std::span<const Run> runs,
                            ThreadState state) {
  Hold hold{&thread, nullptr, runs.back().end() - runs.front().start,
            &runs.back() == &thread.runs.back()};
  uint64_t samples = 0;
  uint64_t wakings = 0;
  bool stayed_in_kernel = false;
  for (const Run& run : runs) {
    samples += run.count;
    if (&run != &runs.front() && run.cpu_time > Nanos(0)) ++wakings;
    stayed_in_kernel |= run.state != state;
    if (run.state == state && (hold.run == nullptr || run.count > hold.run->count)) hold.run = &run;
  }
  if (hold.run == nullptr) return std::nullopt;
  if (suspect.is_snapshot()) return hold;

  // Many short waits, for a disk or for strace, look like one long one but for the thread's waking
  // between them. One that is stuck may wake now and then too, to try again.
  const bool by_others = state == ThreadState::stopped || state == ThreadState::frozen;
  if (!by_others && !stayed_in_kernel && wakings * 20 > samples) return std::nullopt;
  const bool throughout = hold.length * 10 >= suspect.span() * 9;
  const bool long_enough =
      hold.length >= kLongHold || (throughout && by_others) ||
      (hold.length >= kShortestHold && (throughout || (by_others && hold.lasts)));
  return long_enough ? std::optional(hold) : std::nullopt;
}

std::optional<Hold> longest_hold(const Suspect& suspect, const Thread& thread, ThreadState state) {
  const auto held = [&](const Run& run) {
    return run.state == state ||
           (state == ThreadState::uninterruptible && busy_in_kernel(suspect.profile, run));
  };
  std::optional<Hold> longest;
  for (auto first = thread.runs.begin();;) {
    first = std::find_if(first, thread.runs.end(), held);
    if (first == thread.runs.end()) return longest;
    const auto last = std::find_if_not(first, thread.runs.end(), held);
    const auto hold = as_hold(suspect, thread, {first, last}, state);
    if (hold && (!longest || hold->length >= longest->length)) longest = hold;
    first = last;
  }
}

ThreadList held_threads(const std::vector<Hold>& holds) {
  ThreadList threads;
  for (const Hold& hold : holds) threads.push_back(hold.thread);
  return threads;
}

// `has been {state} for at least 5.0 s`, and what is true of all of `holds`.
std::string tense_words(const Suspect& suspect, const std::vector<Hold>& holds, bool plural,
                        std::string_view state, Finding& finding) {
  if (suspect.is_snapshot()) return fmt::format("{} {}", plural ? "are" : "is", state);
  const Nanos length = std::ranges::min(holds, {}, &Hold::length).length;
  finding.facts.push_back({"seconds", in_seconds(length)});
  if (std::ranges::all_of(holds, &Hold::lasts)) {
    return fmt::format("{} been {} for at least {}", plural ? "have" : "has", state,
                       duration_words(length));
  }
  return fmt::format("{} {} for {}", plural ? "were" : "was", state, duration_words(length));
}

Finding uninterruptible_finding(const Suspect& suspect, const std::vector<Hold>& holds) {
  const Hold& first = holds[0];
  const KernelCall& call = suspect.profile.calls[first.run->call];
  const ThreadList threads = held_threads(holds);
  Finding finding = suspect.finding(FindingKind::uninterruptible, threads);
  std::string& text = finding.text;
  text = fmt::format("Uninterruptible: {} {}", thread_words(suspect.profile, threads),
                     tense_words(suspect, holds, holds.size() > 1, "in D state", finding));
  const auto add = [&](const char* name, std::string_view lead, const std::string& value) {
    if (value.empty()) return;
    text.append(lead).append(value);
    finding.facts.push_back({name, value});
  };
  add("syscall", ", in ", call.syscall);
  if (const WaitObject* object = suspect.waits.of(*first.thread, *first.run).object) {
    const bool one_file = std::ranges::all_of(holds, [&](const Hold& hold) {
      const WaitObject* other = suspect.waits.of(*hold.thread, *hold.run).object;
      return other != nullptr && other->name == object->name;
    });
    add("file", " on ", object->name);
    if (!one_file) text += " and others";
    add("mount", ", mount ", object->mount);
    add("filesystem", " of type ", object->filesystem);
  }
  add("wchan", ", at the kernel's ", call.wchan);
  const std::string place = own_place(suspect.profile, first.run->stack);
  text += place.empty() ? "." : ". The program is" + place + ".";
  if (suspect.is_snapshot()) text += " One snapshot cannot tell for how long.";
  if (first.lasts && !suspect.is_brief()) finding.stuck = threads;
  const WaitObject* object = suspect.waits.of(*first.thread, *first.run).object;
  finding.gist =
      fmt::format("is in D state in {}{}", call.syscall.empty() ? call.wchan : call.syscall,
                  object != nullptr ? " on " + object->name : "");
  finding.stacks = {{"blocked", first.thread->tid, first.run->stack}};
  return finding;
}

Finding halted_finding(const Suspect& suspect, const std::vector<Hold>& holds, ThreadState state) {
  const ThreadList threads = held_threads(holds);
  const bool frozen = state == ThreadState::frozen;
  const bool whole = threads.size() == suspect.threads.size() && state != ThreadState::traced;
  const std::string_view cause = frozen                          ? "frozen by its cgroup"
                                 : state == ThreadState::stopped ? "stopped by a signal"
                                                                 : "held by a debugger";
  Finding finding = suspect.finding(frozen ? FindingKind::frozen : FindingKind::stopped, threads);
  finding.text =
      fmt::format("{}: {} {}.", frozen ? "Frozen" : "Stopped",
                  whole ? process_words(suspect.process) : thread_words(suspect.profile, threads),
                  tense_words(suspect, holds, !whole && threads.size() > 1, cause, finding));
  finding.facts.push_back({"state", std::string(describe(state))});
  if (holds[0].lasts) finding.stuck = threads;
  finding.gist = fmt::format("is {}", cause);
  if (!holds[0].lasts || state == ThreadState::traced) return finding;
  finding.text += frozen ? " It goes on when the cgroup is thawed, or its container unpaused."
                         : fmt::format(" `kill -CONT {}` lets it go on.", suspect.process.pid);
  return finding;
}

}  // namespace

void find_held_threads(const Suspect& suspect, Findings& findings) {
  using enum ThreadState;
  for (const ThreadState state : {uninterruptible, stopped, traced, frozen}) {
    std::map<std::array<std::string_view, 3>, std::vector<Hold>> alike;
    for (const Thread* thread : suspect.threads) {
      const auto hold = longest_hold(suspect, *thread, state);
      if (!hold) continue;
      std::array<std::string_view, 3> key;
      if (state == uninterruptible) {
        const KernelCall& call = suspect.profile.calls[hold->run->call];
        const WaitObject* object = suspect.waits.of(*thread, *hold->run).object;
        key = {call.syscall, call.wchan, object == nullptr ? std::string_view() : object->mount};
      }
      alike[key].push_back(*hold);
    }
    for (const auto& [key, holds] : alike) {
      findings.push_back(state == uninterruptible ? uninterruptible_finding(suspect, holds)
                                                  : halted_finding(suspect, holds, state));
    }
  }
}

}  // namespace hotstack
