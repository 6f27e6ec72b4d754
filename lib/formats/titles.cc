#include "formats/titles.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "analyze/words.h"
#include "formats/text/summary.h"
#include "profile/names.h"
#include "profile/ranks.h"

namespace hotstack {
namespace {

// In UTC, so that a saved profile gives the same page anywhere.
std::string date_words(Nanos since_1970) {
  const time_t seconds = std::chrono::floor<std::chrono::seconds>(since_1970).count();
  return fmt::format("{:%F %T} UTC", fmt::gmtime(seconds));
}

// `, on a, b and c`; empty if all `places` are.
std::string place_words(std::string_view lead, std::set<std::string> places) {
  places.erase("");
  if (places.empty()) return "";
  return fmt::format(", {} {}", lead,
                     list_words(std::vector<std::string>(places.begin(), places.end()), 3));
}

}  // namespace

std::string process_title(const Process& process) {
  if (process.pid == 0) return process.name.empty() ? "stacks read from text" : process.name;
  return fmt::format("{}{}pid {}", process.name, process.name.empty() ? "" : ", ", process.pid);
}

std::string profile_title(const Profile& profile) {
  if (profile.processes.empty()) return "no process";
  std::set<MemberId> ranks;
  std::string first = process_title(profile.processes[0]);
  size_t more = profile.processes.size();
  const std::vector<MemberId> ids = process_ids(profile);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i].kind != IdKind::rank) continue;
    if (ranks.empty()) first = profile.processes[i].name;
    ranks.insert(ids[i]);
    --more;
  }
  if (ranks.empty()) {
    --more;
  } else {
    first += fmt::format(", rank{} {}", ranks.size() > 1 ? "s" : "",
                         id_list(std::vector<MemberId>(ranks.begin(), ranks.end()), 4));
  }
  return more == 0 ? first : first + " and " + counted(more, "more process");
}

std::string profile_subtitle(const Profile& profile) {
  const Stats& stats = profile.stats;
  std::string text = samples_in_words(profile.samples());
  if (profile.counts_hits()) text += " (the hits of a probe)";
  const size_t threads = profile.threads.size();
  if (threads > 1) text += fmt::format(" of {} threads", threads);
  if (stats.rate > 0)
    text += fmt::format(", {} at {:g} Hz", duration_words(stats.duration), stats.rate);
  std::set<std::string> containers;
  std::set<std::string> hosts;
  for (const Process& process : profile.processes) {
    containers.emplace(short_container_id(process.container));
    hosts.insert(process.host);
  }
  text += place_words("in container", containers) + place_words("on", hosts);
  return stats.started == Nanos(0) ? text : text + ", " + date_words(stats.started);
}

std::string filter_words(const View& view) {
  std::string options = view.ranks.empty() ? "" : " --ranks " + view.ranks;
  if (view.state != StateFilter::all) {
    options += view.state == StateFilter::running ? " --state running" : " --state waiting";
  }
  const auto add = [&](std::string_view option, const std::vector<Pattern>& patterns) {
    for (const Pattern& one : patterns)
      options += fmt::format(" {} '{}'", option, one.expression());
  };
  add("--thread", view.threads);
  add("--include", view.include);
  add("--exclude", view.exclude);
  if (!view.inlined) options += " --no-inline";
  return options.empty() ? "" : "Made with" + options;
}

std::string filter_notice(const Profile& whole, View view, uint64_t kept) {
  view.ranks = chosen_ranks(whole).text();
  const std::string filters = filter_words(view);
  if (filters.empty()) return "";
  const uint64_t all = whole.samples();
  const std::string_view scope = view.ranks.empty() ? "" : " of those ranks";
  if (kept == all) return fmt::format("{}, which keeps every sample{}.", filters, scope);
  return fmt::format("{}, which keeps {} of {}{}. Shares are of those kept; findings are of all.",
                     filters, grouped_digits(kept), samples_in_words(all), scope);
}

std::string thread_title(const Profile& profile, std::span<const MemberId> ids,
                         const Thread& thread) {
  const MemberId& id = ids[thread.process];
  if (id.kind == IdKind::rank) return fmt::format("rank {}: {}", id.number, thread_label(thread));
  if (profile.processes.size() == 1) return thread_label(thread);
  return fmt::format("{}{}{}: {}", process_title(profile.processes[thread.process]),
                     id.host.empty() ? "" : " on ", id.host, thread_label(thread));
}

std::string comparison_title(const Comparison& comparison) {
  return fmt::format("Difference: {} before, {} after", samples_in_words(comparison.totals[0]),
                     samples_in_words(comparison.totals[1]));
}

std::string samples_in_words(uint64_t count) {
  return grouped_digits(count) + (count == 1 ? " sample" : " samples");
}

}  // namespace hotstack
