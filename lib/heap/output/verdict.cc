#include <fmt/format.h>

#include "analyze/findings/heap_damage.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"
#include "heap/output/outcome.h"

namespace hotstack::heap {
namespace {

// `1,000 blocks of type Order`, `7 blocks of 104 bytes (text)`.
std::string group_words(const Group& group, uint64_t blocks) {
  return group.typed ? fmt::format("{} of type {}", blocks_words(blocks), group.content)
                     : fmt::format("{} of {} bytes ({})", blocks_words(blocks), sizes_words(group),
                                   group.content);
}

// Adds the stacks to the finding, and returns a sentence on them with its leading blank.
std::string add_sources(const std::vector<Source>& sources, const Profile& profile,
                        Finding& finding) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> places;
  for (const Source& source : sources) {
    if (finding.stacks.size() < kMostNamed)
      finding.stacks.push_back({"allocates", 0, source.stack});
    if (const Frame* frame = user_frame(profile, source.stack))
      places.push_back(frame_words(*frame));
  }
  if (places.empty()) return "";
  if (places.size() == 1)
    return fmt::format(" Blocks of that size are allocated in {}.", places[0]);
  return fmt::format(
      " Blocks of that size are allocated in {}, whose calls best match the growth, and also in "
      "{}.",
      places[0], list_words(std::span(places).subspan(1), kMostNamed - 1));
}

struct LostSum {
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  const Lost* largest = nullptr;
};

LostSum sum_lost(const Report& report, bool certain) {
  LostSum sum;
  for (const Lost& lost : report.lost) {
    if (lost.certain != certain) continue;
    sum.blocks += lost.blocks();
    sum.bytes += lost.bytes();
    if (sum.largest == nullptr) sum.largest = &lost;
  }
  return sum;
}

std::string subject_words(const Report& report) {
  return process_words({.pid = report.pid, .name = report.name});
}

std::string next_step(const Outcome& outcome, std::string_view what) {
  if (!outcome.report.live || outcome.growth) return "";
  return fmt::format(" `hotstack heap -d 10 {}` tells {}.", outcome.report.pid, what);
}

Finding leak_finding(const Outcome& outcome, const LostSum& sum) {
  const Report& report = outcome.report;
  const Lost& largest = *sum.largest;
  Finding finding{.kind = FindingKind::leak, .pid = report.pid};
  finding.facts = {{"blocks", static_cast<int64_t>(sum.blocks)},
                   {"bytes", static_cast<int64_t>(sum.bytes)}};
  finding.text = fmt::format("Leak: {} has lost {}", subject_words(report), bytes_words(sum.bytes));
  if (largest.blocks() != sum.blocks)
    finding.text += " in " + blocks_words(sum.blocks) + ", most of it";
  finding.text += fmt::format(" in {} that nothing points to",
                              group_words(largest.group, largest.group.blocks));
  if (largest.held_blocks > 0) {
    finding.text += fmt::format(", and {} that only {} to", grouped_digits(largest.held_blocks),
                                largest.group.blocks == 1 ? "it leads" : "those lead");
  }
  finding.text += ".";
  for (const Grown& grown :
       outcome.growth ? std::span(outcome.growth->groups) : std::span<const Grown>()) {
    if (grown.group.content == largest.group.content &&
        grown.group.size_class == largest.group.size_class)
      finding.text += add_sources(grown.sources, outcome.allocations.profile, finding);
  }
  finding.text += next_step(outcome, "which stack allocates them, if it goes on");
  if (!report.live)
    finding.text +=
        " That holds unless memory which the core leaves out, such as a shared file, points to "
        "them.";
  return finding;
}

Finding growth_finding(const Outcome& outcome) {
  const Growth& growth = *outcome.growth;
  const Grown& most = growth.groups[0];
  const uint64_t to = outcome.report.totals.bytes;
  const double rate = static_cast<double>(to - growth.from_bytes) / in_seconds(growth.span);
  Finding finding{.kind = FindingKind::memory_growth, .pid = outcome.report.pid};
  finding.facts = {{"from_bytes", static_cast<int64_t>(growth.from_bytes)},
                   {"to_bytes", static_cast<int64_t>(to)},
                   {"bytes_per_second", static_cast<int64_t>(rate)}};
  finding.text = fmt::format(
      "Memory growth: the heap of {} grew from {} to {} in {}, most of all by {} in {}.",
      subject_words(outcome.report), bytes_words(growth.from_bytes), bytes_words(to),
      duration_words(growth.span), bytes_words(most.bytes),
      group_words(most.group, most.blocks > 0 ? most.blocks : most.group.blocks));
  finding.text += add_sources(most.sources, outcome.allocations.profile, finding);
  return finding;
}

std::string words_without_trouble(const Outcome& outcome) {
  const Report& report = outcome.report;
  const Totals& totals = report.totals;
  const LostSum doubtful = sum_lost(report, false);
  std::string text = !report.leaks_checked || !report.damage_checked ? "Not fully checked"
                     : doubtful.blocks > 0 ? "No certain leak, and no damage"
                                           : "No leak and no damage";
  text += fmt::format(": {} has {} in {}", subject_words(report), bytes_words(totals.bytes),
                      blocks_words(totals.blocks));
  if (!report.groups.empty()) {
    const Group& most = report.groups[0];
    text += fmt::format(", {:.0f}% of it in {}", percent_of(most.bytes, totals.bytes),
                        group_words(most, most.blocks));
  }
  const uint64_t kept = totals.free_resident_bytes.value_or(totals.free_bytes);
  if (kept >= 1 << 20 && kept * 4 >= totals.bytes)
    text += fmt::format("; another {} is free but not given back", bytes_words(kept));
  text += ".";
  if (doubtful.blocks > 0) {
    text += fmt::format(
        " No pointer was seen to {} ({}), but {} may hold one.", blocks_words(doubtful.blocks),
        bytes_words(doubtful.bytes),
        report.live ? "a register, or memory that was not read," : "memory that was not searched");
  }
  if (!outcome.growth) return text + next_step(outcome, "what grows");
  return text + fmt::format(" It had {} {} earlier.", bytes_words(outcome.growth->from_bytes),
                            duration_words(outcome.growth->span));
}

}  // namespace

std::string bytes_words(uint64_t bytes) {
  return bytes < 1024 ? counted(bytes, "byte") : size_words(bytes);
}

std::string blocks_words(uint64_t blocks) {
  return grouped_digits(blocks) + (blocks == 1 ? " block" : " blocks");
}

std::string sizes_words(const Group& group) {
  return grouped_digits(group.smallest) +
         (group.largest != group.smallest ? "-" + grouped_digits(group.largest) : "");
}

Diagnosis diagnose(const Outcome& outcome) {
  const Report& report = outcome.report;
  Diagnosis diagnosis;
  std::vector<Finding>& findings = diagnosis.findings;
  for (const HeapDamage& damage : report.damage)
    findings.push_back(damage_finding(report.pid, damage));
  const LostSum lost = sum_lost(report, true);
  if (lost.blocks > 0) findings.push_back(leak_finding(outcome, lost));
  if (outcome.growth && outcome.growth->steady && !outcome.growth->groups.empty()) {
    // A small leak of long ago is not why it grows.
    const bool first = report.damage.empty() &&
                       lost.bytes < (report.totals.bytes - outcome.growth->from_bytes) / 4;
    findings.insert(first ? findings.begin() : findings.end(), growth_finding(outcome));
  }
  diagnosis.verdict = findings.empty()
                          ? Verdict{Verdict::State::unclear, words_without_trouble(outcome)}
                          : Verdict{Verdict::State::trouble, findings[0].text};
  diagnosis.verdict.text = fit_verdict(std::move(diagnosis.verdict.text));
  return diagnosis;
}

}  // namespace hotstack::heap
