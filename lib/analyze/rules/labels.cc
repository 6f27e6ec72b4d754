#include "analyze/rules/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analyze/analyze.h"
#include "analyze/jobs/classes.h"
#include "analyze/process_index.h"
#include "os/tasks/ending.h"
#include "profile/ranks.h"

namespace hotstack::rules {
namespace {

constexpr std::string_view kByTrigger = " trigger";

std::string fact_text(const Finding& finding, std::string_view name) {
  const auto fact = std::ranges::find(finding.facts, name, &Finding::Fact::name);
  const auto* text = fact == finding.facts.end() ? nullptr : std::get_if<std::string>(&fact->value);
  return text == nullptr ? "" : *text;
}

std::string finding_label(const Finding& finding) {
  const auto in = [&](std::string what, std::string_view fact) {
    const std::string place = fact_text(finding, fact);
    return place.empty() ? std::move(what) : fmt::format("{} in {}", what, place);
  };
  switch (finding.kind) {
    case FindingKind::spin:
      return in("spinning", "function");
    case FindingKind::uninterruptible:
      return in("stuck", "syscall");
    case FindingKind::outlier:
      return in("outlier", "function");
    case FindingKind::limit:
      return fmt::format("near its {} limit", fact_text(finding, "resource"));
    default:
      return std::string(describe(finding.kind));
  }
}

std::string ending_label(const ProcessOutcome& outcome) {
  constexpr int kSignalBase = 128;
  const bool by_signal = outcome.status > kSignalBase && outcome.status < kSignalBase + 32;
  const int signal =
      outcome.signal == 0 && by_signal ? outcome.status - kSignalBase : outcome.signal;
  if (signal != 0) return "killed by " + signal_name(signal);
  return outcome.status > 0 ? fmt::format("exit status {}", outcome.status) : "";
}

// A death says more than a finding, and a finding more than the trigger that led to it.
std::vector<std::string> find_troubles(const Profile& profile) {
  std::vector<std::string> troubles;
  troubles.reserve(profile.processes.size());
  for (const Process& process : profile.processes) {
    troubles.push_back(ending_label(process.outcome));
  }
  std::vector<Finding> findings = analyze(profile);
  // Being the odd one out says less than what is wrong with it.
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& one) { return one.kind != FindingKind::outlier; });
  for (const Finding& finding : findings) {
    for (const uint32_t index : finding.processes) {
      if (troubles[index].empty() && !profile.processes[index].outcome.good()) {
        troubles[index] = finding_label(finding);
      }
    }
  }
  // A trigger for a whole job fires for those who wait for the outlier too.
  const bool has_outlier = std::ranges::count(findings, FindingKind::outlier, &Finding::kind) > 0;
  for (size_t i = 0; i < troubles.size(); ++i) {
    const std::string& trigger = profile.processes[i].outcome.trigger;
    const bool job_wide =
        trigger == "stall" || trigger == "timeout" || trigger == "term" || trigger == "check";
    if (!troubles[i].empty() || trigger.empty() || (job_wide && has_outlier)) continue;
    troubles[i] = trigger + std::string(kByTrigger);
  }
  return troubles;
}

// For each process, the first of its job or rank: its furthest ancestor that has the same rank.
std::vector<uint32_t> find_heads(const Profile& profile) {
  const std::vector<std::optional<Rank>> ranks = ranks_of(profile);
  const ProcessIndex index(profile);
  std::vector<uint32_t> heads;
  for (uint32_t own = 0; own < ranks.size(); ++own) {
    const uint32_t parent = index.parent_of(own).value_or(own);
    heads.push_back(parent < own && ranks[parent] == ranks[own] ? heads[parent] : own);
  }
  return heads;
}

// Where runs of a job are compared, a run is one row: its helpers pass their trouble on to its
// first process. Three or more live processes of one program are workers, and remain rows.
std::vector<bool> fold_helpers(const Profile& profile, std::vector<std::string>& troubles) {
  const std::vector<uint32_t> heads = find_heads(profile);
  std::set<uint32_t> runs;
  std::map<std::pair<uint32_t, std::string_view>, size_t> live;
  for (size_t i = 0; i < heads.size(); ++i) {
    const Process& process = profile.processes[i];
    if (process.outcome.good() || process.outcome.bad()) runs.insert(heads[i]);
    if (!process.exited) ++live[{heads[i], program_of(process)}];
  }
  std::vector<bool> helpers(heads.size());
  for (size_t i = 0; i < heads.size() && runs.size() > 1; ++i) {
    const Process& process = profile.processes[i];
    helpers[i] = heads[i] != i && runs.contains(heads[i]) &&
                 (process.exited || live[{heads[i], program_of(process)}] < 3);
    std::string& of_run = troubles[heads[i]];
    if (helpers[i] && !troubles[i].empty() && !profile.processes[heads[i]].outcome.good() &&
        (of_run.empty() || of_run.ends_with(kByTrigger))) {
      of_run = troubles[i];
    }
  }
  return helpers;
}

// Those that look good only because nothing is known of them.
std::vector<bool> find_bystanders(const Profile& profile,
                                  const std::vector<std::string>& troubles) {
  const std::vector<std::optional<Rank>> ranks = ranks_of(profile);
  const size_t unranked = std::ranges::count(ranks, std::optional<Rank>());
  std::set<std::pair<std::string_view, pid_t>> failed;
  std::vector<bool> bystanders;
  for (size_t i = 0; i < troubles.size(); ++i) {
    const Process& process = profile.processes[i];
    const bool unknown = troubles[i].empty() && !process.outcome.good();
    const bool of_failed =
        unknown && process.exited && failed.contains({process.host, process.parent});
    if (of_failed || process.outcome.status > 0) {
      failed.emplace(process.host, process.pid);
    } else {
      failed.erase({process.host, process.pid});
    }
    bystanders.push_back(of_failed || (unknown && !ranks[i] && unranked * 2 < ranks.size()));
  }
  return bystanders;
}

}  // namespace

Labels label_processes(const Profile& profile, std::span<const Given> given) {
  const bool all_given = std::ranges::count(given, Given::nothing) == 0;
  std::vector<std::string> troubles(given.size());
  std::vector<bool> bystanders(given.size());
  if (!all_given) troubles = find_troubles(profile);
  const std::vector<bool> helpers = fold_helpers(profile, troubles);
  if (!all_given) bystanders = find_bystanders(profile, troubles);
  const bool any_given = std::ranges::count(given, Given::bad) > 0;

  Labels labels;
  // Several incidents can hold one process, and a copy among the held-out rows would test nothing.
  std::map<std::tuple<uint64_t, pid_t, std::string_view>, size_t> rows;
  for (uint32_t i = 0; i < given.size(); ++i) {
    if (helpers[i] || (given[i] == Given::nothing && bystanders[i])) {
      ++labels.bystanders;
      continue;
    }
    std::string& trouble = troubles[i];
    if (given[i] == Given::bad || (any_given && !trouble.empty())) trouble = "bad";
    if (given[i] == Given::good) trouble.clear();
    const Process& process = profile.processes[i];
    const uint64_t start = process.facts.setup.start_ticks;
    size_t row = labels.processes.size();
    if (start != 0) row = rows.try_emplace({start, process.pid, process.host}, row).first->second;
    if (row == labels.processes.size()) {
      labels.processes.push_back(i);
      labels.troubles.push_back(std::move(trouble));
      continue;
    }
    ++labels.repeats;
    if (labels.troubles[row].empty() && !trouble.empty()) {
      labels.processes[row] = i;
      labels.troubles[row] = std::move(trouble);
    }
  }
  return labels;
}

}  // namespace hotstack::rules
