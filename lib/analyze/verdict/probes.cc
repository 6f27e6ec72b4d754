#include "analyze/verdict/probes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

std::string origin_words(const Profile& profile, const Probe& probe) {
  std::map<std::string, uint64_t> origins;
  for (const HitTally& tally : probe.tallies)
    origins[hit_origin(profile, probe, tally.stack)] += tally.count;
  origins.erase("");
  std::vector<std::pair<std::string, uint64_t>> sorted(origins.begin(), origins.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, uint64_t>::second);
  if (sorted.empty()) return "";
  if (sorted[0].second == probe.hits) return (probe.hits > 1 ? ", all" : ",") + sorted[0].first;
  sorted.resize(std::min<size_t>(sorted.size(), profile.probes.size() > 1 ? 1 : 2));
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [origin, count] : sorted) parts.push_back(grouped_digits(count) + origin);
  return ", " + list_words(parts, 2);
}

std::string count_words(const Profile& profile, const Probe& probe) {
  const std::string_view verb = probe.writes ? "written to" : "called";
  const bool exact = probe.off == Nanos{} && !probe.partial;
  if (probe.on == Nanos{} && probe.hits == 0) return probe.name + " was not found";
  if (probe.hits == 0)
    return fmt::format("{} was not {}{}", probe.name, exact ? "" : "seen to be ", verb);
  return fmt::format("{} was {} {}{}{}", probe.name, verb, exact ? "" : "at least ",
                     probe.hits == 1 ? "once" : grouped_digits(probe.hits) + " times",
                     origin_words(profile, probe));
}

// `0.4%`, of the time for which a thinned probe was there.
std::string on_share_words(const Probe& probe) {
  const double percent =
      100 * in_seconds(probe.on) / std::max(in_seconds(probe.on) + in_seconds(probe.off), 1e-9);
  return percent > 99 ? "over 99%" : fmt::format("{:.{}f}%", percent, percent < 10 ? 1 : 0);
}

}  // namespace

std::string hit_origin(const Profile& profile, const Probe& probe, StackId stack) {
  std::vector<FrameId> frames = profile.stacks.frames(stack);
  auto first = frames.begin();
  if (!probe.writes) {
    first = std::ranges::find_if(frames, [&](FrameId id) { return !profile.frames[id].inlined; });
    if (first != frames.end()) ++first;
  } else if (first != frames.end() && profile.frames[*first].function.starts_with("[write to ")) {
    ++first;
  }
  if (first == frames.end()) return "";
  const auto own = std::find_if(
      first, frames.end(), [&](FrameId id) { return !is_plumbing(profile, profile.frames[id]); });
  const bool is_direct = own == first || own == frames.end();
  return (!is_direct     ? " under "
          : probe.writes ? " in "
                         : " from ") +
         frame_words(profile.frames[is_direct ? *first : *own]);
}

Verdict judge_probes(const Profile& profile) {
  if (!profile.counts_hits())
    return {Verdict::State::unclear, "Unclear: the job ended before its first sample."};
  Nanos longest{};
  std::vector<std::string> counts;
  std::vector<std::string> thinned;
  for (const Probe& probe : profile.probes) {
    counts.push_back(count_words(profile, probe));
    longest = std::max(longest, std::min(probe.on, Nanos::max() / 4) + probe.off);
    if (probe.off == Nanos{}) continue;
    thinned.push_back(thinned.empty()
                          ? fmt::format("the probe{} was on for {} of the time",
                                        profile.probes.size() > 1 ? " on " + probe.name : "",
                                        on_share_words(probe))
                          : fmt::format("that on {} for {}", probe.name, on_share_words(probe)));
  }
  std::string text =
      fmt::format("Probed for {}: {}.", duration_words(longest), fmt::join(counts, "; "));
  if (!thinned.empty())
    text += fmt::format(" Thinned to cost the target under 5%: {}.", list_words(thinned, 4));
  return {Verdict::State::unclear, fit_verdict(std::move(text))};
}

}  // namespace hotstack
