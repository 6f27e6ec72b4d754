#include "analyze/findings/growth.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/stacks/own_frames.h"

namespace hotstack {
namespace {

constexpr double kLeastCount = 8;

Finding growth_finding(const Suspect& suspect, FindingKind kind, std::string_view title,
                       std::string_view noun, const Growth& growth) {
  Finding finding = suspect.finding(kind, {});
  finding.text = fmt::format("{}: {} went steadily from {} to {} {} in {}, {:.{}f} more a second.",
                             title, process_words(suspect.process), growth.from, growth.to, noun,
                             duration_words(growth.span), growth.per_second(),
                             growth.per_second() < 10 ? 1 : 0);
  finding.facts = {{"from", static_cast<int64_t>(growth.from)},
                   {"to", static_cast<int64_t>(growth.to)},
                   {"per_second", percent_of(growth.per_second(), 100)}};
  return finding;
}

using Origin = std::pair<const Thread*, const GrowthSite*>;

constexpr size_t kFewestOrigins = 4;

enum class Made : uint8_t { descriptor, thread, mapping };

Made made_by(const GrowthSite& site) {
  return site.syscall.starts_with("clone") ? Made::thread
         : site.syscall == "mmap"          ? Made::mapping
                                           : Made::descriptor;
}

// A number that is closed is the next to be given out, so its last use is the one that stays. A
// call that makes a pair does not return the numbers, so nothing tells which of those were closed.
std::vector<Origin> origins_of_pile(const Suspect& suspect,
                                    const std::map<int64_t, Origin>& by_number,
                                    std::vector<Origin> pairs) {
  const auto& piles = suspect.process.facts.census.piles;
  const auto pile = std::ranges::max_element(piles, {}, &Pile::added);
  const std::string kind = pile != piles.end() ? pile->name : "";
  const bool of_sockets = has_word(kind, "sockets connections") && !has_word(kind, "files");
  std::vector<Origin> kept;
  for (const auto& [number, origin] : by_number) {
    const std::string& call = origin.second->syscall;
    const bool makes_socket = call == "socket" || call.starts_with("accept");
    if (kind.empty() || call == "dup" || call == "fcntl" ||
        (kind != "pipes" && makes_socket == of_sockets))
      kept.push_back(origin);
  }
  const std::string_view maker = kind == "pipes"          ? "pipe2"
                                 : kind == "Unix sockets" ? "socketpair"
                                                          : "";
  std::erase_if(pairs, [&](const Origin& one) { return one.second->syscall != maker; });
  if (pairs.empty()) return kept;
  const auto is_alike = [&](const Origin& one) {
    return user_place(suspect.profile, one.second->stack) ==
           user_place(suspect.profile, pairs[0].second->stack);
  };
  return kept.size() < kFewestOrigins && std::ranges::all_of(pairs, is_alike)
             ? pairs
             : std::vector<Origin>();
}

// The calls that made such things, less those whose result is known to be gone.
std::vector<Origin> origins_of(const Suspect& suspect, Made made) {
  std::map<int64_t, Origin> by_number;
  std::vector<Origin> pairs;
  for (const Thread* thread : suspect.threads) {
    for (const GrowthSite& site : thread->growth_sites) {
      if (site.syscall.empty() || made_by(site) != made) continue;
      if (site.syscall == "pipe2" || site.syscall == "socketpair") {
        pairs.emplace_back(thread, &site);
      } else if (Origin& last = by_number[site.result];
                 !last.second || last.second->time <= site.time) {
        last = {thread, &site};
      }
    }
  }
  if (made == Made::descriptor) return origins_of_pile(suspect, by_number, std::move(pairs));
  std::vector<Origin> kept;
  std::set<int64_t> live;
  for (const Thread* thread : suspect.threads) {
    if (suspect.end - thread->runs.back().end() < std::chrono::milliseconds(1))
      live.insert(thread->inner_tid != 0 ? thread->inner_tid : thread->tid);
  }
  for (const auto& [number, origin] : by_number) {
    if (made != Made::thread || live.contains(number)) kept.push_back(origin);
  }
  return kept;
}

// ` in load (app.c:7)`, if most come from one place, which the finding then shows.
std::string origin_words(const Suspect& suspect, Made made, Finding& finding) {
  const std::vector<Origin> origins = origins_of(suspect, made);
  std::map<std::string, std::vector<Origin>> places;
  for (const Origin& origin : origins)
    places[user_place(suspect.profile, origin.second->stack)].push_back(origin);
  const auto usual =
      std::ranges::max_element(places, {}, [](auto& one) { return one.second.size(); });
  if (origins.size() < kFewestOrigins || usual->second.size() * 3 < origins.size() * 2) return "";
  const auto [thread, site] = usual->second.back();
  const Frame* frame = user_frame(suspect.profile, site->stack);
  if (frame == nullptr || frame->role == FrameRole::library) {
    const std::string work = usual_work_words(suspect.profile, *thread);
    return work.empty() ? "" : " by " + thread_words(suspect.profile, {thread}) + work;
  }
  finding.stacks.push_back({"makes them", thread->tid, site->stack});
  return usual->first;
}

}  // namespace

std::string usual_work_words(const Profile& profile, const Thread& thread) {
  for (const bool running : {true, false}) {
    std::map<StackId, uint64_t> stacks;
    for (const Run& run : thread.runs) {
      if (running ? run.state == ThreadState::running && profile.calls[run.call].syscall.empty()
                  : is_waiting(run.state))
        stacks[run.stack] += run.count;
    }
    std::map<std::string, uint64_t> places;
    uint64_t samples = 0;
    for (const auto& [stack, count] : stacks) {
      places[user_place(profile, stack)] += count;
      samples += count;
    }
    const auto usual = std::ranges::max_element(places, {}, [](auto& one) { return one.second; });
    if (usual != places.end() && !usual->first.empty() && usual->second > 1 &&
        usual->second * 2 > samples)
      return (running ? ", which runs mostly" : ", between its waits") + usual->first;
  }
  return "";
}

// Steady: the low mark of each fifth of the time is above that of the fifth before, by at least a
// quarter of its fair share. That is not so for a start-up that levels off, for one large
// allocation, or for the saw teeth of a garbage collector.
std::optional<Growth> steady_growth(const Process& process, uint64_t (*counter)(const Usage&),
                                    double least) {
  constexpr size_t kParts = 5;
  const std::vector<Usage>& usage = process.facts.usage;
  if (usage.size() < kParts) return std::nullopt;
  const double span = in_seconds(usage.back().time - usage[0].time);
  const auto first = static_cast<double>(counter(usage[0]));
  const double growth = static_cast<double>(counter(usage.back())) - first;
  if (span < 0.8 || growth < std::max(least, first / 200)) return std::nullopt;

  // On a slow machine the readings are few, and fall unevenly on the parts.
  struct Mark {
    double since;  // as a share of the span
    double low;
  };
  std::map<size_t, Mark> marks;
  double peak = 0;
  for (const Usage& reading : usage) {
    const auto value = static_cast<double>(counter(reading));
    if (peak - value > growth / 4) return std::nullopt;
    peak = std::max(peak, value);
    const double when = in_seconds(reading.time - usage[0].time) / span;
    const auto part = static_cast<size_t>(std::clamp<double>(kParts * when, 0, kParts - 1));
    Mark& mark = marks.try_emplace(part, Mark{when, value}).first->second;
    mark.low = std::min(mark.low, value);
  }
  const auto falters = [&](const auto& one, const auto& next) {
    return next.second.low - one.second.low < (next.second.since - one.second.since) * growth / 4;
  };
  const Mark& last = marks.rbegin()->second;
  if (marks.size() < kParts - 1 || std::ranges::adjacent_find(marks, falters) != marks.end() ||
      first + growth - last.low < (0.95 - last.since) * growth / 6) {
    return std::nullopt;
  }
  return Growth{counter(usage[0]), counter(usage.back()), usage.back().time - usage[0].time};
}

std::string time_to_limit_words(const Process& process, Resource resource, double per_second) {
  const auto room = [](const Limit& limit) {
    return limit.most - std::min(limit.used, limit.most);
  };
  const Limit* nearest = nullptr;
  for (const Limit& limit : process.facts.limits) {
    if (limit.resource != resource) continue;
    if (nearest == nullptr || room(limit) < room(*nearest)) nearest = &limit;
  }
  if (nearest == nullptr || per_second <= 0) return "";
  const double seconds = static_cast<double>(room(*nearest)) / per_second;
  if (seconds > 1e6) return "";
  const bool is_memory = resource == Resource::memory || resource == Resource::address_space;
  const std::string_view ulimit = resource == Resource::memory    ? "ulimit -d"
                                  : is_memory                     ? "ulimit -v"
                                  : resource == Resource::threads ? "ulimit -u"
                                                                  : "ulimit -n";
  return fmt::format(" At that rate, the {} that {} allows {} {} away.",
                     is_memory ? size_words(nearest->most) : std::to_string(nearest->most),
                     nearest->cgroup.empty() ? ulimit : nearest->cgroup,
                     process.exited ? "were last" : "are",
                     duration_words(Nanos(static_cast<int64_t>(seconds * 1e9))));
}

std::string pile_words(const DescriptorCensus& census, bool newest) {
  const auto pile =
      std::ranges::max_element(census.piles, {}, newest ? &Pile::added : &Pile::count);
  if (pile == census.piles.end() || (newest && pile->added == 0)) return "";
  const bool is_one_file = pile->name.starts_with('/') || pile->name.starts_with('[');
  return fmt::format(" {} of its descriptors are {}{}.", pile->count, is_one_file ? "for " : "",
                     pile->name);
}

void find_descriptor_growth(const Suspect& suspect, Findings& findings) {
  const Process& process = suspect.process;
  const auto growth = steady_growth(
      process, [](const Usage& usage) -> uint64_t { return usage.open_files; }, kLeastCount);
  // Clients that come and then keep talking are load.
  const DescriptorCensus& census = process.facts.census;
  if (!growth || suspect.came_and_went() ||
      census.active_connections * 2 > growth->to - growth->from)
    return;
  Finding finding = growth_finding(suspect, FindingKind::descriptor_growth, "Descriptor leak",
                                   "open descriptors", *growth);
  std::string what = pile_words(census, true);
  if (const std::string origin = origin_words(suspect, Made::descriptor, finding);
      !origin.empty()) {
    what = what.empty() ? " The new ones are opened" + origin + "."
                        : what.insert(what.size() - 1, ", and the new ones are opened" + origin);
  }
  finding.text += what + time_to_limit_words(process, Resource::open_files, growth->per_second());
  const auto pile = std::ranges::max_element(census.piles, {}, &Pile::added);
  if (pile != census.piles.end()) finding.facts.push_back({"object", pile->name});
  findings.push_back(std::move(finding));
}

void find_mapping_growth(const Suspect& suspect, Findings& findings) {
  constexpr double kLeastBytes = 32 << 20;
  const Process& process = suspect.process;
  const std::vector<Usage>& usage = process.facts.usage;
  const auto growth = steady_growth(
      process, [](const Usage& one) { return one.merely_mapped(); }, kLeastBytes);
  // Each new thread of a pool maps a stack and an arena.
  if (!growth || suspect.came_and_went() || usage.back().threads > usage[0].threads + 2) return;
  const std::vector<Origin> origins = origins_of(suspect, Made::mapping);
  const auto is_under = [&](std::string_view function) {
    const auto has_it = [&](const Origin& one) {
      const Frame* entry = library_entry(suspect.profile, one.second->stack);
      return entry != nullptr && entry->function.find(function) != std::string::npos;
    };
    return 2 * std::ranges::count_if(origins, has_it) > std::ssize(origins);
  };
  // A database or a store maps more and more as well, and room for that is seldom short.
  const bool of_stacks = is_under("pthread_create");
  const std::string limit =
      time_to_limit_words(process, Resource::address_space, growth->per_second());
  if (!of_stacks && (limit.empty() || is_under("dlopen"))) return;
  Finding finding = suspect.finding(FindingKind::memory_growth, {});
  const auto rate = static_cast<int64_t>(std::min(growth->per_second(), 1e18));
  finding.text = fmt::format(
      "Mapping leak: the address space of {} grew steadily from {} to {} in {}, {} a second beyond "
      "the memory that it uses.",
      process_words(process), size_words(usage[0].address_space),
      size_words(usage.back().address_space), duration_words(growth->span), size_words(rate));
  finding.facts = {{"from_bytes", static_cast<int64_t>(growth->from)},
                   {"to_bytes", static_cast<int64_t>(growth->to)},
                   {"bytes_per_second", rate},
                   {"object", "mappings"}};
  if (const std::string origin = origin_words(suspect, Made::mapping, finding); !origin.empty()) {
    finding.text += fmt::format(
        " It calls mmap most{}{}.", origin,
        of_stacks
            ? ", for the stacks of threads, as when those that end are neither joined nor detached"
            : "");
  }
  finding.text += limit;
  findings.push_back(std::move(finding));
}

void find_zombies(const Suspect& suspect, Findings& findings) {
  const DescriptorCensus& census = suspect.process.facts.census;
  const bool is_full = census.zombies >= DescriptorCensus::kMostZombies;
  // A parent inside wait() will still reap these zombies.
  const auto reaps = [](const ChannelWait& wait) { return wait.syscall.starts_with("wait"); };
  if ((census.added_zombies < kLeastCount && !is_full) || census.live_children >= kLeastCount ||
      suspect.process.exited || std::ranges::any_of(census.waits, reaps)) {
    return;
  }
  Finding finding = suspect.finding(FindingKind::task_growth, {});
  finding.text =
      fmt::format("Zombies: {} has {}{} children that have ended, and does not wait for them.",
                  process_words(suspect.process), is_full ? "at least " : "", census.zombies);
  if (census.added_zombies > 0) {
    finding.text += fmt::format(" {} of them came within {}, and each keeps its pid.",
                                census.added_zombies, duration_words(suspect.span()));
  }
  finding.facts = {{"from", int64_t{census.zombies} - census.added_zombies},
                   {"to", int64_t{census.zombies}},
                   {"object", "zombies"}};
  findings.push_back(std::move(finding));
}

void find_thread_growth(const Suspect& suspect, Findings& findings) {
  const auto growth = steady_growth(
      suspect.process, [](const Usage& usage) -> uint64_t { return usage.threads; }, kLeastCount);
  if (!growth || suspect.came_and_went()) return;
  std::map<StackId, ThreadList> places;
  for (const Thread* thread : suspect.threads) {
    if (thread->runs.front().start > suspect.begin &&
        suspect.end - thread->runs.back().end() < std::chrono::milliseconds(1)) {
      places[thread->runs.back().stack].push_back(thread);
    }
  }
  Finding finding =
      growth_finding(suspect, FindingKind::task_growth, "Thread leak", "threads", *growth);
  finding.facts.push_back({"object", "threads"});
  const auto usual =
      std::ranges::max_element(places, {}, [](auto& entry) { return entry.second.size(); });
  if (usual != places.end()) {
    const Thread& first = *usual->second[0];
    const Wait& wait = suspect.waits.of(first, first.runs.back());
    // A pool that is being filled levels off soon.
    if (wait.kind == WaitKind::condition && growth->span < std::chrono::seconds(3)) return;
    finding.text += fmt::format(" {} of the new ones, \"{}\", {}{}{}.", usual->second.size(),
                                thread_names(usual->second), wait.what.empty() ? "run" : "wait ",
                                wait.what, user_place(suspect.profile, usual->first));
    finding.tids = {first.tid};
    finding.stacks = {{"new thread", first.tid, usual->first}};
    if (const std::string origin = origin_words(suspect, Made::thread, finding); !origin.empty())
      finding.text.insert(finding.text.size() - 1, "; they are started" + origin);
  }
  finding.text += time_to_limit_words(suspect.process, Resource::threads, growth->per_second());
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
