#include "analyze/jobs/job_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/jobs/classes.h"
#include "analyze/jobs/members.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

bool lists_its_processes(const Finding& finding) {
  return finding.kind == FindingKind::outlier || finding.kind == FindingKind::crash;
}

// What is wrong and where in the code, without the figures, addresses and files of one process.
std::vector<std::string> gist_of(const Profile& profile, const Finding& finding) {
  constexpr std::string_view kTelling[] = {"function", "syscall", "wchan", "mount",
                                           "resource", "state",   "cause", "errno"};
  std::vector<std::string> gist = {
      std::string(describe(finding.kind)),
      std::string(program_of(profile.processes[finding.processes[0]]))};
  for (const Finding::Fact& fact : finding.facts) {
    const auto* text = std::get_if<std::string>(&fact.value);
    if (text != nullptr && std::ranges::count(kTelling, fact.name) > 0) gist.push_back(*text);
  }
  // A spin is told by its loop, in which each process is somewhere else.
  if (finding.kind != FindingKind::spin && !finding.stacks.empty()) {
    gist.push_back(own_place(profile, finding.stacks[0].stack));
  }
  return gist;
}

}  // namespace

void locate_findings(const Profile& profile, std::vector<Finding>& findings) {
  if (findings.empty() || profile.processes.size() < 2) return;
  const std::vector<MemberId> ids = process_ids(profile);
  const bool one_host = on_one_host(profile);
  for (Finding& finding : findings) {
    if (lists_its_processes(finding)) continue;
    const MemberId& id = ids[finding.processes[0]];
    const std::string& host = profile.processes[finding.processes[0]].host;
    std::string place;
    if (id.kind == IdKind::rank) {
      place = fmt::format(" rank {}", id.number);
      finding.facts.push_back({"rank", int64_t{id.number}});
    }
    if (!one_host && !host.empty()) {
      place += " on " + host;
      finding.facts.push_back({"host", host});
    }
    if (!place.empty()) finding.text += " This is" + place + ".";
  }
}

std::vector<Finding> fold_alike(const Profile& profile, std::vector<Finding> findings) {
  constexpr size_t kMostToldApart = 3;
  if (findings.size() <= kMostToldApart) return findings;
  const std::vector<MemberId> ids = process_ids(profile);
  std::map<std::pair<IdKind, std::vector<std::string>>, std::vector<Finding*>> alike;
  for (Finding& finding : findings) {
    if (lists_its_processes(finding)) continue;
    alike[{ids[finding.processes[0]].kind, gist_of(profile, finding)}].push_back(&finding);
  }
  for (const auto& [key, group] : alike) {
    std::set<MemberId> distinct;
    for (const Finding* finding : group) distinct.insert(ids[finding->processes[0]]);
    if (distinct.size() <= kMostToldApart) continue;
    const std::vector<MemberId> members(distinct.begin(), distinct.end());
    Finding& first = *group[0];
    first.text += fmt::format(" {} ({}) are alike in this.",
                              counted(members.size(), describe(key.first)), id_list(members, 8));
    first.facts.push_back({key.first == IdKind::rank ? "ranks" : "pids", id_list(members)});
    for (size_t i = 1; i < group.size(); ++i) {
      first.processes.push_back(group[i]->processes[0]);
      group[i]->processes.clear();
    }
  }
  std::erase_if(findings, [](const Finding& finding) { return finding.processes.empty(); });
  return findings;
}

}  // namespace hotstack
