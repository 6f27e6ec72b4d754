#include "analyze/analyze.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "analyze/findings/detectors.h"
#include "analyze/findings/tasks.h"
#include "analyze/jobs/job_findings.h"
#include "analyze/process_index.h"
#include "analyze/verdict/no_trouble.h"
#include "analyze/verdict/probes.h"

namespace hotstack {
namespace {

void add_family_spans(std::vector<Suspect>& suspects, const ProcessIndex& index) {
  constexpr int kMostGenerations = 32;  // a saved profile may hold a ring of parents
  for (Suspect& suspect : suspects) {
    if (!suspect.process.exited) continue;
    std::optional<uint32_t> ancestor = index.parent_of(suspect.index());
    for (int i = 0; i < kMostGenerations && ancestor; ++i) {
      suspect.family_span = std::max(suspect.family_span, suspects[*ancestor].span());
      ancestor = index.parent_of(*ancestor);
    }
  }
}

// What stops a process for good comes before what slows it, and a cause before its symptoms.
auto gravity(const Finding& finding) {
  using enum FindingKind;
  static constexpr FindingKind kOrder[] = {crash,      heap_damage,  outlier,           deadlock,
                                           stuck_fork, frozen,       uninterruptible,   stopped,
                                           gc,         compiling,    blocked,           retry,
                                           spin,       contention,   descriptor_growth, task_growth,
                                           limit,      memory_growth};
  return std::ranges::find(kOrder, finding.kind) - std::begin(kOrder);
}

// With the tables of the whole, so that a stack has one id in both.
Profile followed_part(const Profile& whole) {
  if (whole.followed.threads.empty()) return {};
  return {whole.modules,
          whole.frames,
          whole.stacks,
          whole.calls,
          whole.notes,
          whole.followed.processes,
          whole.followed.threads,
          whole.stats};
}

Findings thread_findings(const std::vector<Suspect>& suspects) {
  Findings all;
  for (const Suspect& suspect : suspects) {
    Findings own;
    find_held_threads(suspect, own);
    find_retries(suspect, own);
    find_restarts(suspect, own);
    find_collecting(suspect, own);
    find_compiling(suspect, own);
    find_spins(suspect, own);
    std::ranges::move(own, std::back_inserter(all));
  }
  return all;
}

// `, along with its threads and memory`. Any of them may be what drags the others along.
std::string other_growth_words(const Findings& findings) {
  std::vector<std::string> others;
  bool is_growth = false;
  for (const Finding& one : findings) {
    if (one.processes != findings[0].processes) continue;
    std::string what = one.kind == FindingKind::descriptor_growth ? "descriptors"
                       : one.kind == FindingKind::memory_growth   ? "memory"
                                                                  : "";
    for (const auto& [name, value] : one.facts) {
      if (one.kind == FindingKind::task_growth && name == "object")
        what = std::get<std::string>(value);
    }
    if (!what.empty() && std::exchange(is_growth, true)) others.push_back(std::move(what));
    if (!is_growth) return "";
  }
  return others.empty() ? "" : fmt::format(", along with its {}", fmt::join(others, " and "));
}

// What has nowhere to go may be piling up behind a blocked thread.
std::string swelling_words(const Findings& findings) {
  for (const Finding& one : findings) {
    if (findings[0].kind != FindingKind::blocked || one.kind != FindingKind::memory_growth ||
        one.processes != findings[0].processes)
      continue;
    return " " + one.text.substr(0, std::min(one.text.find(". "), one.text.size()) + 1);
  }
  return "";
}

Verdict verdict_of(const Profile& profile, const Findings& findings) {
  const Finding gravest = fold_alike(profile, findings)[0];
  Verdict verdict{Verdict::State::trouble, gravest.text, gravest.tids};
  verdict.text.insert(std::min(verdict.text.find(". "), verdict.text.size() - 1),
                      other_growth_words(findings));
  verdict.text += swelling_words(findings);
  for (const Finding::Stack& stack : gravest.stacks) verdict.tids.push_back(stack.tid);
  return verdict;
}

}  // namespace

Diagnosis diagnose(const Profile& profile, const View& view) {
  const auto has_hit = [](const Probe& probe) { return !probe.listed.empty(); };
  if (profile.counts_hits() ||
      (profile.samples() == 0 && std::ranges::any_of(profile.probes, has_hit)))
    return {judge_probes(profile)};
  Waits waits(profile);
  const ProcessIndex index(profile);
  std::vector<Suspect> suspects = suspects_of(profile, waits, Whose::targets);
  add_family_spans(suspects, index);
  const Profile followed = followed_part(profile);
  Waits followed_waits(followed);
  const std::vector<Suspect> peers = suspects_of(followed, followed_waits, Whose::followed);

  const Findings own = thread_findings(suspects);
  const Findings of_peers = thread_findings(peers);
  std::vector<const Suspect*> everyone;
  std::vector<const Finding*> troubles;
  for (const auto* some : {&std::as_const(suspects), &peers}) {
    for (const Suspect& suspect : *some) everyone.push_back(&suspect);
  }
  for (const Findings* some : {&own, &of_peers}) {
    for (const Finding& finding : *some) troubles.push_back(&finding);
  }
  const WaitGraph graph(everyone, troubles);

  Findings findings = own;
  for (const Suspect& suspect : suspects) {
    find_contention(suspect, findings);
    find_descriptor_growth(suspect, findings);
    find_thread_growth(suspect, findings);
    find_zombies(suspect, findings);
    find_memory_growth(suspect, findings);
  }
  find_crashes(suspects, findings);
  find_deadlocks(graph, findings);
  find_blocked(suspects, graph, findings);
  find_stuck_forks(suspects, index, findings);
  find_limits(suspects, findings);
  find_outliers(suspects, view, findings);
  const std::optional<TaskVerdict> on_tasks = judge_tasks(profile, findings);
  for (size_t i = 0; i < suspects.size() && findings.empty(); ++i)
    find_blocked_sigterm(suspects[i], graph, findings);
  locate_findings(profile, findings);
  for (Finding& finding : findings) finding.stuck.clear();
  std::ranges::stable_sort(findings, {}, gravity);

  Verdict verdict = findings.empty() ? judge_without_trouble(suspects, graph, on_tasks)
                                     : verdict_of(profile, findings);
  verdict.text = fit_verdict(std::move(verdict.text));
  return {std::move(verdict), std::move(findings)};
}

}  // namespace hotstack
