#include "watch/triggers.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

// Adds a process to those for which a rule fires. The first one gives the words.
void add_process(Firing& firing, const Process& process, const std::string& text) {
  if (firing.pids.empty()) firing.text = text;
  if (std::ranges::count(firing.pids, process.pid) == 0) firing.pids.push_back(process.pid);
}

void conclude_firing(Firing firing, std::vector<Firing>& firings) {
  if (firing.pids.empty()) return;
  if (firing.pids.size() > 1) {
    firing.text += fmt::format(", as did {}", counted(firing.pids.size() - 1, "other process"));
  }
  firings.push_back(std::move(firing));
}

void check_resident(uint64_t most, const Profile& profile, std::vector<Firing>& firings) {
  Firing firing{.trigger = "rss", .key = fmt::format("rss {}", most)};
  for (const Process& process : profile.processes) {
    const std::vector<Usage>& usage = process.facts.usage;
    if (process.exited || usage.empty() || usage.back().resident < most) continue;
    add_process(
        firing, process,
        fmt::format("{} reached {} of resident memory (--on-rss {})", process_words(process),
                    size_words(usage.back().resident), size_words(most)));
  }
  conclude_firing(std::move(firing), firings);
}

void check_frames(const TriggerRules::Function& wanted, const Profile& profile, Nanos since,
                  std::vector<Firing>& firings) {
  std::vector<std::optional<bool>> matches(profile.frames.size());
  const auto is_wanted = [&](FrameId id) {
    std::optional<bool>& match = matches[index_of(id)];
    const Frame& frame = profile.frames[id];
    if (!match) {
      match =
          wanted.pattern.found_in(frame.function) || wanted.pattern.found_in(frame_words(frame));
    }
    return *match;
  };
  Firing firing{.trigger = "frame", .key = "frame " + wanted.expression};
  for (const Thread& thread : profile.threads) {
    for (size_t i = thread.runs.size(); i-- > 0 && thread.runs[i].end() > since;) {
      const std::vector<FrameId> frames = profile.stacks.frames(thread.runs[i].stack);
      const auto found = std::ranges::find_if(frames, is_wanted);
      if (found == frames.end()) continue;
      add_process(firing, profile.processes[thread.process],
                  fmt::format("{} came to {} (--on-frame {})", thread_words(profile, {&thread}),
                              frame_words(profile.frames[*found]), wanted.expression));
      break;
    }
  }
  conclude_firing(std::move(firing), firings);
}

}  // namespace

Nanos Triggers::interval() const {
  Nanos interval = std::chrono::seconds(1);
  for (const TriggerRules::Cpu& cpu : rules_.cpu) interval = std::min(interval, cpu.length / 4);
  for (const Nanos length : rules_.stall) interval = std::min(interval, length / 4);
  return interval;
}

std::vector<Firing> Triggers::check(const Profile& profile) {
  // A frame may get its name this long after it was seen.
  constexpr Nanos kLateName = std::chrono::seconds(3);
  std::vector<Firing> firings;
  const Nanos stalled = rules_.stall.empty() ? Nanos{} : stall_.advance(profile);
  for (const Nanos length : rules_.stall) {
    if (stalled < length || !profile.has_stacks()) continue;
    firings.push_back({.trigger = "stall",
                       .text = fmt::format("no stack has moved and no I/O was done for {}",
                                           duration_words(stalled)),
                       .key = fmt::format("stall {}", length.count())});
  }
  for (size_t rule = 0; rule < rules_.cpu.size(); ++rule) check_cpu(rule, profile, firings);
  for (const uint64_t most : rules_.resident) check_resident(most, profile, firings);
  for (const TriggerRules::Function& wanted : rules_.frames) {
    check_frames(wanted, profile, checked_ - kLateName, firings);
  }
  checked_ = profile.stats.duration;
  return firings;
}

void Triggers::check_cpu(size_t rule, const Profile& profile, std::vector<Firing>& firings) {
  // A burst on many CPUs must not make up for a long rest.
  constexpr double kHighestPeak = 1.25;
  const TriggerRules::Cpu& wanted = rules_.cpu[rule];
  Firing firing{.trigger = "cpu", .key = fmt::format("cpu {}", rule)};
  std::map<pid_t, Load> loads;
  for (const Process& process : profile.processes) {
    if (process.exited) continue;
    Load& load = loads[process.pid] = std::move(loads_[rule][process.pid]);
    for (const Usage& usage : process.facts.usage) {
      if (usage.time <= load.latest.time) continue;
      const double most = in_seconds(usage.time - load.latest.time) * wanted.share * kHighestPeak;
      const double used = std::clamp(in_seconds(usage.cpu_time - load.latest.cpu_time), 0.0, most);
      load.used.emplace_back(usage.time, load.used.empty() ? 0 : load.used.back().second + used);
      load.latest = usage;
    }
    const Nanos begin = load.latest.time - wanted.length;
    while (load.used.size() > 1 && load.used[1].first <= begin) load.used.pop_front();
    if (load.used.empty() || load.used.front().first > begin) continue;
    const Nanos length = load.latest.time - load.used.front().first;
    if (load.used.back().second - load.used.front().second < wanted.share * in_seconds(length))
      continue;
    add_process(firing, process,
                fmt::format("{} used {:g}% of a CPU or more for {}", process_words(process),
                            wanted.share * 100, duration_words(length)));
  }
  loads_[rule] = std::move(loads);
  conclude_firing(std::move(firing), firings);
}

}  // namespace hotstack
