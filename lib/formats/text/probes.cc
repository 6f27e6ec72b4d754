#include "formats/text/probes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyze/verdict/probes.h"
#include "analyze/words.h"
#include "formats/text/values.h"

namespace hotstack {
namespace {

struct ListedHit {
  const Probe* probe;
  const ProbeHit* hit;
};

std::vector<ListedHit> hits_in_order(const Profile& profile) {
  std::vector<ListedHit> all;
  for (const Probe& probe : profile.probes) {
    for (const ProbeHit& hit : probe.listed) all.push_back({&probe, &hit});
  }
  std::ranges::stable_sort(all, {}, [](const ListedHit& one) { return one.hit->time; });
  return all;
}

std::string hit_thread_words(const ProbeHit& hit) {
  return hit.thread.empty() ? fmt::format("thread {}", hit.tid)
                            : fmt::format("{} ({})", hit.thread, hit.tid);
}

std::string hit_value_words(const NamedValue& one) {
  return fmt::format("{} = {}{}", one.name, one.lack.empty() ? one.value : "<" + one.lack + ">",
                     one.read_later ? " (read later)" : "");
}

// `handle(id = 7)`, or `count = 0x2a (read later)`.
std::string hit_words(const Profile& profile, const Probe& probe, const ProbeHit& hit) {
  if (probe.writes) return hit.raw.empty() ? probe.name : hit_value_words(hit.raw[0]);
  std::vector<std::string> arguments;
  // What has been inlined at its first instruction comes before it.
  const auto called = std::ranges::find_if(
      hit.frames, [&](const FrameValues& one) { return !profile.frames[one.frame].inlined; });
  if (called != hit.frames.end() && (called->lack.empty() || !called->variables.empty())) {
    for (const NamedValue& one : called->variables) {
      if (one.argument) arguments.push_back(hit_value_words(one));
    }
    return fmt::format("{}({})", called->function, fmt::join(arguments, ", "));
  }
  for (const NamedValue& one : hit.raw) arguments.push_back(hit_value_words(one));
  return fmt::format("{}({}{})", probe.name,
                     hit.raw.empty() ? "" : "registers: ", fmt::join(arguments, ", "));
}

std::string hit_rate_words(const Probe& probe) {
  const double rate = static_cast<double>(probe.hits) / std::max(in_seconds(probe.on), 1e-3);
  return rate < 10 ? fmt::format("{:.2g}", rate)
                   : grouped_digits(static_cast<uint64_t>(std::min(rate, 1e18)));
}

}  // namespace

void print_probes(const Profile& profile, TextPage& page) {
  for (const Probe& probe : profile.probes) {
    std::string text = " " + grouped_digits(probe.hits);
    if (probe.off > Nanos{}) {
      text += fmt::format(
          " in the {} for which the probe was on, of {}. The rest were not counted, and a probe "
          "that is on slows the calls or writes that it counts.",
          duration_words(probe.on), duration_words(probe.on + probe.off));
    } else {
      text += probe.hits > 1 ? fmt::format(", or {} a second.", hit_rate_words(probe)) : ".";
      if (probe.partial) text += " Some may be missing, as a warning explains.";
    }
    if (probe.lost > 0)
      text +=
          fmt::format(" {} came too fast for their stacks to be kept.", grouped_digits(probe.lost));
    page.paragraph({{fmt::format("{} {}{}:", probe.writes ? "Writes to" : "Calls of", probe.name,
                                 probe.module.empty() ? "" : " in " + probe.module),
                     Ink::strong},
                    {text}},
                   2);
  }
}

void print_listed_hits(const Profile& profile, TextPage& page) {
  const std::vector<ListedHit> all = hits_in_order(profile);
  if (all.empty()) return;
  page.gap();
  page.line(
      {{all.size() < profile.samples() ? fmt::format("{} of the hits:", grouped_digits(all.size()))
                                       : "Each hit:",
        Ink::strong}});
  for (const auto& [probe, hit] : all) {
    page.paragraph({{fmt::format("{:10.6f} s  {}  ", in_seconds(hit->time), hit_thread_words(*hit)),
                     Ink::faint},
                    {hit_words(profile, *probe, *hit)},
                    {" " + hit_origin(profile, *probe, hit->stack), Ink::faint}},
                   14);
  }
}

void print_hit_stacks(const Profile& profile, TextPage& page) {
  for (const auto& [probe, hit] : hits_in_order(profile)) {
    page.gap();
    page.line({{fmt::format("== The {} {}, in {} ==", probe->writes ? "write to" : "call of",
                            probe->name, hit_thread_words(*hit))}});
    if (!hit->raw.empty()) page.line({{"  " + hit_words(profile, *probe, *hit)}});
    for (const FrameId frame : profile.stacks.frames(hit->stack))
      page.line({{"    " + frame_words(profile.frames[frame])}});
    if (const StackEnd end = profile.stacks.end(hit->stack); !is_complete(end)) {
      page.line({{fmt::format("    cut: {}", describe(end)), Ink::faint}});
    }
    if (std::ranges::all_of(hit->frames,
                            [](const FrameValues& one) { return one.variables.empty(); }))
      continue;
    page.line({{"  Variables:"}});
    print_frame_values(profile, hit->frames, {}, page);
  }
}

}  // namespace hotstack
