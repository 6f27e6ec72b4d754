// Children that fail one after another, as in a crash loop.
#include <fmt/format.h>

#include <algorithm>

#include "analyze/findings/detectors.h"
#include "analyze/findings/loop.h"
#include "analyze/findings/progress.h"
#include "os/tasks/ending.h"

namespace hotstack {
namespace {

constexpr std::string_view kSuccess = "status 0";

struct ChildEnds {
  CallTally failure;  // the commonest, if it recurs up to the end
  uint64_t others = 0;
};

std::optional<ChildEnds> child_ends_of(const Suspect& suspect) {
  constexpr uint32_t kFewest = 3;
  const CallTally* usual = nullptr;
  uint64_t all = 0;
  for (const CallTally& tally : suspect.process.facts.calls) {
    if (tally.syscall != CallTally::kChildEnded || tally.result.starts_with('E')) continue;
    all += tally.count;
    if (tally.result != kSuccess && (usual == nullptr || tally.count > usual->count))
      usual = &tally;
  }
  if (usual == nullptr || usual->count < kFewest || !recurs_to_the_end(suspect, *usual))
    return std::nullopt;
  return ChildEnds{*usual, all - usual->count};
}

bool is_crash(std::string_view result) {
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    if (is_crash_signal(signal) && result == signal_name(signal)) return true;
  }
  return false;
}

bool is_failing(const ChildEnds& ends, const Thread& thread) {
  constexpr double kRestlessRate = 10;
  const CallTally& failure = ends.failure;
  // A shell gives those two for a command that cannot be run. A script may sleep between its tries.
  if (is_crash(failure.result) || failure.result == "status 126" || failure.result == "status 127")
    return ends.others <= 2 * uint64_t{failure.count};
  // Any other status may be an answer, as 1 is from `grep`, and any other signal somebody's wish.
  const Effort effort(thread.runs);
  return ends.others == 0 && failure.result.starts_with("status") && failure.result != "status 1" &&
         failure.count >= kRestlessRate * in_seconds(failure.until - failure.since) &&
         effort.bytes_read + effort.bytes_written == 0;
}

std::string ending_words(const CallTally& failure) {
  return fmt::format("{} {}", failure.result.starts_with("status") ? "exited with" : "died of",
                     failure.result);
}

}  // namespace

std::string failed_children_words(const Suspect& suspect) {
  const auto ends = child_ends_of(suspect);
  return ends ? fmt::format("At least {} of its children {}.", ends->failure.count,
                            ending_words(ends->failure))
              : "";
}

void find_restarts(const Suspect& suspect, Findings& findings) {
  const auto ends = child_ends_of(suspect);
  const Thread* thread = ends ? suspect.thread(ends->failure.tid) : nullptr;
  const auto is_told = [&](const Finding& one) {
    return std::ranges::count(one.stuck, thread) > 0;
  };
  if (thread == nullptr || suspect.came_and_went() || std::ranges::any_of(findings, is_told))
    return;
  const CallTally& failure = ends->failure;
  if (!is_failing(*ends, *thread)) return;
  const StackId stack = find_loop(suspect.profile, thread->runs, true).commonest;
  const std::string place = user_place(suspect.profile, stack);
  Finding finding = suspect.finding(FindingKind::retry, {thread});
  finding.stuck = {thread};
  finding.gist =
      fmt::format("loses child after child{}: at least {} {} in {}", place, failure.count,
                  ending_words(failure), duration_words(failure.until - failure.since));
  finding.text = fmt::format("Failing children: {} {}.", thread_words(suspect.profile, {thread}),
                             finding.gist);
  if (is_crash(failure.result) && !suspect.process.exited)
    finding.text +=
        fmt::format(" `hotstack watch --on-crash {}` shows where.", suspect.process.pid);
  finding.facts = {{"syscall", failure.syscall}, {"ending", failure.result}};
  finding.stacks = {{"restarts", thread->tid, stack}};
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
