#include <fmt/format.h>

#include <algorithm>

#include "analyze/findings/detectors.h"
#include "analyze/findings/progress.h"
#include "analyze/waits/phrases.h"

namespace hotstack {
namespace {

// It may have put the signal off until that work is done.
bool does_any_work(const Waiter* waiter) {
  return std::ranges::any_of(waiter->suspect->threads, [](const Thread* thread) {
    const Effort effort(thread->runs);
    return effort.cpu_percent() >= 1 || effort.bytes_read + effort.bytes_written > 0;
  });
}

}  // namespace

void find_blocked_sigterm(const Suspect& suspect, const WaitGraph& graph, Findings& findings) {
  const Waiter* culprit = graph.culprit_in(suspect);
  if (culprit == nullptr || !graph.ended_children_of(suspect).empty()) return;
  const std::vector<const Waiter*> chain = chain_from(*culprit);
  const auto deaf = std::ranges::find_if(chain, [](const Waiter* one) {
    return one->suspect->process.facts.disposition.leaves_sigterm;
  });
  if (deaf == chain.end() || std::ranges::any_of(chain, does_any_work)) return;
  const Process& process = (*deaf)->suspect->process;
  Finding finding = suspect.finding(FindingKind::blocked, {culprit->thread});
  finding.gist = chain_or_place_words(chain, {}, 360);
  finding.text = fmt::format(
      "Blocked: {}. The SIGTERM that was sent to {} (pid {}) has no effect, since that blocks the "
      "signal.",
      finding.gist, process.name, process.pid);
  finding.facts = {{"end_pid", int64_t{process.pid}}, {"end_tid", int64_t{(*deaf)->thread->tid}}};
  finding.stacks = {stack_of_waiter(*culprit)};
  findings.push_back(std::move(finding));
}

}  // namespace hotstack
