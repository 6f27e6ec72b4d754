#include "watch/incident.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "analyze/words.h"
#include "formats/graph/tree.h"
#include "formats/gzip.h"
#include "formats/json/json.h"
#include "formats/read/folders.h"
#include "formats/text/findings.h"
#include "formats/text/probes.h"
#include "formats/text/summary.h"
#include "formats/text/text.h"
#include "formats/web/html.h"
#include "os/host_name.h"
#include "profile/ranks.h"

namespace hotstack {
namespace {

std::tm incident_time(const Incident& incident) {
  const Stats& stats = incident.profile.stats;
  return fmt::gmtime(
      std::chrono::duration_cast<std::chrono::seconds>(stats.started + stats.duration).count());
}

void write_report(const Incident& incident, const Profile& moment, std::ostream& out) {
  const Profile& profile = incident.profile;
  TextPage page({}, out);
  for (const Firing& firing : incident.firings) {
    page.line({{fmt::format("Trigger: {}: {}", firing.trigger, firing.text)}});
  }
  page.line({{fmt::format("Time:    {:%Y-%m-%d %H:%M:%S} UTC on {}", incident_time(incident),
                          own_host_name())}});
  if (!incident.job.empty()) page.line({{"Command: " + incident.job}});
  print_hit_stacks(profile, page);
  page.gap();
  const auto [verdict, findings] = diagnose_for_reader(profile);
  print_verdict(verdict, page);
  for (const Finding& finding : findings) {
    if (finding.text != verdict.text) print_finding(finding, page);
  }
  for (const std::string& warning : profile.warnings) page.line({{"Warning: " + warning}});

  page.gap();
  page.line({{"== Every thread at the last sample =="}});
  out << '\n';
  write_text_stacks(moment, View{.top = 0}, {}, out);
  out << fmt::format("\n== The {} before ==\n\n", duration_words(profile.stats.duration));
  write_text(profile, {}, {}, out);
}

}  // namespace

Profile last_moment(const Profile& profile) {
  // A run's end is its mean period times its count, which is rounded.
  constexpr Nanos kRounding = std::chrono::milliseconds(1);
  Profile moment = profile;
  Nanos last{};
  for (const Thread& thread : moment.threads) {
    if (!thread.runs.empty()) last = std::max(last, thread.runs.back().end());
  }
  std::erase_if(moment.threads, [&](const Thread& thread) {
    return thread.runs.empty() || thread.runs.back().end() < last - kRounding;
  });
  for (Thread& thread : moment.threads) {
    Run run = thread.runs.back();
    run.start = run.period = {};
    run.count = 1;
    thread.runs = {run};
    thread.growth_sites.clear();
  }
  for (Process& process : moment.processes) {
    std::vector<WaitObject>& objects = process.facts.objects;
    // Of the things that a call has waited for, only the latest is still true.
    std::set<std::pair<pid_t, uint64_t>> calls;
    std::reverse(objects.begin(), objects.end());
    std::erase_if(objects, [&](const WaitObject& object) {
      return !calls.emplace(object.tid, object.argument).second;
    });
    for (WaitObject& object : objects) object.since = object.until = {};
  }
  moment.probes.clear();
  moment.stats = {.started = profile.stats.started + last, .ticks = 1};
  return moment;
}

std::string incident_name(const Incident& incident) {
  std::string host = own_host_name();
  std::ranges::replace_if(
      host, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  std::set<Rank> ranks;
  for (const std::optional<Rank>& rank : ranks_of(incident.profile)) {
    if (rank) ranks.insert(*rank);
  }
  return fmt::format("{:%Y%m%d-%H%M%S}-{}-{}{}-{}", incident_time(incident), host, incident.pid,
                     ranks.size() == 1 ? fmt::format("-rank{}", *ranks.begin()) : "",
                     incident.firings[0].trigger);
}

std::vector<IncidentFile> incident_files(const Incident& incident) {
  const Profile& profile = incident.profile;
  const Profile moment = last_moment(profile);
  std::vector<IncidentFile> files;
  const auto add = [&](std::string_view name, const std::function<void(std::ostream&)>& write) {
    std::ostringstream out;
    write(out);
    files.push_back({std::string(name), out.str()});
  };
  add("report.txt", [&](std::ostream& out) { write_report(incident, moment, out); });
  add(kIncidentProfile, [&](std::ostream& out) {
    write_gzipped(out, [&](std::ostream& plain) { write_json(profile, {}, {}, plain); });
  });
  add("profile.html", [&](std::ostream& out) { write_html(profile, {}, {}, out); });
  add("tree.txt", [&](std::ostream& out) { write_tree(moment, {}, {}, out); });
  add("tree-lines.txt", [&](std::ostream& out) { write_tree(moment, {.lines = true}, {}, out); });
  return files;
}

std::vector<std::string> incident_summary(const Incident& incident) {
  constexpr size_t kMostFindings = 3;
  constexpr size_t kMostFrames = 16;
  const Profile& profile = incident.profile;
  std::vector<std::string> lines;
  lines.reserve(incident.firings.size());
  for (const Firing& firing : incident.firings)
    lines.push_back(firing.trigger + ": " + firing.text);
  const auto add_stack = [&](StackId stack) {
    const std::vector<FrameId> frames = profile.stacks.frames(stack);
    for (size_t i = 0; i < std::min(frames.size(), kMostFrames); ++i) {
      lines.push_back("    " + frame_words(profile.frames[frames[i]]));
    }
    if (frames.size() > kMostFrames)
      lines.push_back("    … " + counted(frames.size() - kMostFrames, "more frame"));
  };
  for (const Probe& probe : profile.probes) {
    for (const ProbeHit& hit : probe.listed) add_stack(hit.stack);
  }
  auto [verdict, findings] = diagnose_for_reader(profile);
  if (findings.empty()) lines.push_back("  " + verdict.text);
  findings.resize(std::min(findings.size(), kMostFindings));
  for (const Finding& finding : findings) {
    lines.push_back("  " + finding.text);
    if (finding.kind == FindingKind::crash && !finding.stacks.empty())
      add_stack(finding.stacks[0].stack);
  }
  for (std::string& line : lines) std::ranges::replace(line, '\n', ' ');
  return lines;
}

}  // namespace hotstack
