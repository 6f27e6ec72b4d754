#include "formats/text/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/words.h"
#include "profile/names.h"

namespace hotstack {
namespace {

// `pid 4121 (1 in container 3f9c2a1b)`, for processes of one name, container and host.
std::string pid_words(const std::vector<const Process*>& processes, bool with_host) {
  std::vector<pid_t> pids;
  std::vector<pid_t> inner_pids;
  size_t exited = 0;
  for (const Process* process : processes) {
    if (process->pid != 0) pids.push_back(process->pid);
    if (process->inner_pid != 0) inner_pids.push_back(process->inner_pid);
    exited += process->exited ? 1 : 0;
  }
  const Process& first = *processes[0];
  const bool one = std::ranges::adjacent_find(pids, std::not_equal_to()) == pids.end();
  std::string text = pids.empty() ? "" : (one ? "pid " : "pids ") + id_ranges(pids);
  if (!inner_pids.empty() || !first.container.empty()) {
    text += fmt::format(" ({}in {})", inner_pids.empty() ? "" : id_ranges(inner_pids) + " ",
                        first.container.empty()
                            ? "its pid namespace"
                            : fmt::format("container {}", short_container_id(first.container)));
  }
  if (with_host && !first.host.empty()) text += " on " + first.host;
  if (exited > 0)
    text += exited == processes.size() ? ", exited" : fmt::format(", {} exited", exited);
  return text;
}

// `128 processes on 2 hosts: a and b`.
std::string spread_words(const std::vector<const Process*>& processes) {
  std::set<std::string> distinct;
  for (const Process* process : processes) distinct.insert(process->host);
  const std::vector<std::string> hosts(distinct.begin(), distinct.end());
  return fmt::format("{} on {}: {}", counted(processes.size(), "process"),
                     counted(hosts.size(), "host"), list_words(hosts, 3));
}

// `ranks 0-3` or `pids a:7,b:7`. Empty for the plain pids of one host.
std::string job_member_words(const std::set<MemberId>& members) {
  if (members.begin()->kind != IdKind::rank && members.rbegin()->host.empty()) return "";
  std::string text;
  for (const IdKind kind : {IdKind::rank, IdKind::pid}) {
    std::vector<MemberId> some;
    std::ranges::copy_if(members, std::back_inserter(some),
                         [&](const MemberId& id) { return id.kind == kind; });
    if (some.empty()) continue;
    text +=
        fmt::format("{}{}{} {}", text.empty() ? "" : "; ", kind == IdKind::rank ? "rank" : "pid",
                    some.size() > 1 ? "s" : "", id_list(some, 3));
  }
  return text;
}

// Text may give no id, as of goroutine 0. Several samples under one name may then be of several
// threads.
bool is_one_thread(const Thread& thread) {
  return thread.tid != 0 || (!thread.name.empty() && thread.samples() == 1);
}

std::string extent_words(const Profile& profile) {
  const Stats& stats = profile.stats;
  if (stats.rate > 0)
    return fmt::format("{} at {:g} Hz", duration_words(stats.duration), stats.rate);
  if (profile.counts_hits()) return duration_words(stats.duration);
  return is_snapshot(profile) ? "one snapshot" : counted(profile.samples(), "sample");
}

std::string completeness_words(const Profile& profile) {
  std::map<StackEnd, uint64_t> by_end;
  bool recorded = false;
  for (const Thread& thread : profile.threads) {
    for (const Run& run : thread.runs) {
      recorded |= run.state != ThreadState::unknown;
      const StackEnd end = profile.stacks.end(run.stack);
      if (!is_complete(end)) by_end[end] += run.count;
    }
  }
  // Text from other tools does not tell whether a stack reached its root.
  recorded = recorded && (profile.stats.started != Nanos(0) || profile.stats.rate != 0);
  if (by_end.empty()) return recorded ? "All stacks complete. " : "";
  uint64_t total = 0;
  std::string reasons;
  for (const auto& [end, samples] : by_end) {
    total += samples;
    reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", describe(end));
    if (by_end.size() > 1) reasons += fmt::format(" ({})", samples);
  }
  return fmt::format("{} of {} cut or missing: {}. ", total, counted(profile.samples(), "stack"),
                     reasons);
}

std::string tick_words(const Stats& stats) {
  const uint64_t due = stats.ticks + stats.missed_ticks + stats.spared_ticks;
  std::string text;
  if (stats.spared_ticks > 0) {
    const double kept = 1 - static_cast<double>(stats.spared_ticks) / static_cast<double>(due);
    // A few ticks would leave the rate as it was, once it is rounded.
    text = kept > 0.95 ? fmt::format("{} left out to spare the target. ",
                                     counted(stats.spared_ticks, "tick"))
                       : fmt::format("The rate was lowered to {:.{}f} Hz to spare the target. ",
                                     stats.rate * kept, stats.rate * kept < 10 ? 2 : 0);
  }
  if (stats.missed_ticks > 0) {
    text += fmt::format("{} of {} missed. ", stats.missed_ticks, counted(due, "tick"));
  }
  return text;
}

std::string stop_words(const Profile& profile) {
  const Stats& stats = profile.stats;
  const auto was_held = [](const Process& process) { return process.outcome.caught.tid != 0; };
  if (stats.stops == 0 && std::ranges::any_of(profile.processes, was_held)) return "";
  if (stats.stops == 0) return stats.started == Nanos(0) ? "" : "No thread was stopped.";
  const std::string longest = duration_words(stats.longest_stop);
  if (stats.stops == 1) return "The only stop took " + longest + ".";
  const bool sleepers_too = std::ranges::any_of(profile.warnings, [](const std::string& warning) {
    return warning.ends_with(kSleepersStoppedWarning);
  });
  return fmt::format("A stop took {} (median), {} at most{}.", duration_words(stats.median_stop),
                     longest, sleepers_too ? "" : "; sleeping threads were not stopped");
}

}  // namespace

// A run's CPU time was used before its sample, so only the sums over whole threads compare. A
// thread that never sleeps waits for a CPU wherever it happens to be, which shifts nothing.
void print_crowding(const Profile& profile, uint64_t shown, TextPage& page) {
  constexpr uint64_t kLeastSamples = 100;
  uint64_t samples = 0;
  Nanos running{};
  Nanos queued{};
  for (const Thread& thread : profile.threads) {
    Nanos runnable{};
    Nanos asleep{};
    Nanos cpu_time{};
    for (const Run& run : thread.runs) {
      const bool runs = run.state == ThreadState::running;
      (runs ? runnable : asleep) += run.end() - run.start;
      samples += runs ? run.count : 0;
      cpu_time += run.cpu_time;
    }
    running += runnable;
    if (cpu_time > Nanos{} && asleep * 20 > runnable) queued += runnable - cpu_time;
  }
  if (samples != shown || samples < kLeastSamples || queued * 10 <= running * 3) return;
  page.paragraph(
      {{fmt::format(
            " About {:.0f}% of these waited for a CPU, which favours the places where threads "
            "wake, such as poll.",
            percent_of(in_seconds(queued), in_seconds(running))),
        Ink::faint}},
      1);
}

bool is_snapshot(const Profile& profile) {
  return profile.stats.rate == 0 && !profile.counts_hits() &&
         std::ranges::all_of(profile.threads, [](const Thread& thread) {
           return thread.samples() <= 1 && is_one_thread(thread);
         });
}

void print_subject(const Profile& profile, TextPage& page) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Process*>> alike;
  std::set<std::string> hosts;
  std::set<uint32_t> sampled;
  for (const Thread& thread : profile.threads) sampled.insert(thread.process);
  for (const Process& process : profile.processes) hosts.insert(process.host);
  const bool many_hosts = hosts.size() > 3;
  size_t shown = 0;
  for (const Process& process : profile.processes) {
    // A child can end before any of its threads is seen.
    if (!sampled.empty() && !sampled.contains(&process - profile.processes.data())) continue;
    ++shown;
    alike[{many_hosts ? "" : process.host, many_hosts ? "" : process.container, process.name}]
        .push_back(&process);
  }
  const auto location_words = [&](const std::vector<const Process*>& processes) {
    return many_hosts && processes.size() > 1 ? spread_words(processes)
                                              : pid_words(processes, hosts.size() > 1);
  };
  std::vector<std::vector<const Process*>> kinds;
  kinds.reserve(alike.size());
  for (auto& entry : alike) kinds.push_back(std::move(entry.second));
  std::ranges::sort(kinds, {}, [](const auto& processes) { return processes[0]; });

  TextLine line;
  const auto add = [&](const std::string& text, Ink ink = Ink::plain) {
    if (!text.empty()) line.push_back({text + "  ", ink});
  };
  if (kinds.size() == 1) {
    add(kinds[0][0]->name, Ink::strong);
    add(location_words(kinds[0]));
  } else {
    add(counted(shown, "process"), Ink::strong);
  }
  const size_t threads = std::ranges::count_if(profile.threads, is_one_thread);
  if (threads > 0 && !profile.counts_hits())
    add((threads < profile.threads.size() ? "at least " : "") + counted(threads, "thread"));
  add(extent_words(profile));
  page.paragraph(line, 2);
  if (kinds.size() == 1) return;

  constexpr size_t kMostLines = 4;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (i + 1 == kMostLines && kinds.size() > kMostLines) {
      return page.line({{fmt::format("  … and {} other programs", kinds.size() - i), Ink::faint}});
    }
    line = {{"  "}};
    add(kinds[i][0]->name.empty() && kinds[i][0]->pid == 0 ? "(unnamed)" : kinds[i][0]->name);
    add(location_words(kinds[i]));
    page.paragraph(line, 4);
  }
}

void print_cost(const Profile& profile, TextPage& page) {
  const std::string text =
      completeness_words(profile) + tick_words(profile.stats) + stop_words(profile);
  if (!text.empty()) page.paragraph({{text, Ink::faint}}, 0);
}

std::string heading_of_threads(const Profile& profile, std::span<const MemberId> members,
                               const ThreadList& threads) {
  std::vector<pid_t> ids;
  std::vector<pid_t> pids;
  for (const Thread* thread : threads) {
    if (thread->tid == 0) continue;
    ids.push_back(thread->tid);
    pids.push_back(profile.processes[thread->process].pid);
  }
  std::string names = thread_names(threads);
  if (ids.empty()) return names;
  std::set<MemberId> owners;
  for (const Thread* thread : threads) owners.insert(members[thread->process]);
  const std::string job = profile.processes.size() > 1 ? job_member_words(owners) : "";
  if (!job.empty() && owners.size() > 1) return names.empty() ? job : names + " (" + job + ")";
  std::string text = id_ranges(ids, 3);
  if (const auto inner = inner_id_words(profile, threads, 3); !inner.empty()) text += "; " + inner;
  if (!job.empty()) {
    text += "; " + job;
  } else if (profile.processes.size() > 1 && pids != ids && pids[0] != 0) {
    text += "; pid " + id_ranges(pids, 3);
  }
  if (names.empty()) return (ids.size() == 1 ? "thread " : "threads ") + text;
  return names + " (" + text + ")";
}

}  // namespace hotstack
