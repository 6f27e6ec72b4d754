#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/findings/heap_damage.h"
#include "analyze/jobs/members.h"
#include "os/tasks/ending.h"

namespace hotstack {
namespace {

std::string_view fault_cause(int signal, int code) {
  struct Cause {
    int signal;
    int code;
    std::string_view words;
  };
  constexpr Cause kCauses[] = {
      {SIGSEGV, SEGV_MAPERR, "nothing is mapped there"},
      {SIGSEGV, SEGV_ACCERR, "the mapping forbids that access"},
      {SIGSEGV, SI_KERNEL, "the processor does not tell the address"},
      {SIGBUS, BUS_ADRALN, "it is misaligned"},
      {SIGBUS, BUS_ADRERR, "the mapped file ends before it, or could not be read or grown"},
      {SIGBUS, BUS_MCEERR_AR, "the memory is faulty"},
      {SIGFPE, FPE_INTDIV, "integer division by zero, or its overflow"},
      {SIGFPE, FPE_FLTDIV, "floating-point division by zero"},
      {SIGFPE, FPE_FLTOVF, "floating-point overflow"},
      {SIGFPE, FPE_FLTINV, "invalid floating-point operation"}};
  for (const Cause& cause : kCauses) {
    if (cause.signal == signal && cause.code == code) return cause.words;
  }
  return signal == SIGXCPU   ? "the limit on CPU time, ulimit -t"
         : signal == SIGXFSZ ? "the limit on the size of a file, ulimit -f"
                             : "";
}

// The thread that got the signal, if its last sample shows where.
const Thread* crashed_thread(const Suspect& suspect) {
  const CaughtSignal& caught = suspect.process.outcome.caught;
  return caught.sampled ? suspect.thread(caught.tid) : nullptr;
}

Finding crash_finding(const Suspect& suspect) {
  const Process& process = suspect.process;
  const int signal = process.outcome.signal;
  const CaughtSignal& caught = process.outcome.caught;
  const Thread* thread = crashed_thread(suspect);
  Finding finding =
      suspect.finding(FindingKind::crash, thread != nullptr ? ThreadList{thread} : ThreadList{});
  finding.facts.push_back({"signal", signal_name(signal)});
  std::string& text = finding.text;
  text = fmt::format(
      "Crash: {} {} {}",
      thread != nullptr ? thread_words(suspect.profile, {thread}) : process_words(process),
      caught.tid != 0 ? "got" : "was killed by", signal_name(signal));
  if (is_fault(signal, caught.code)) {
    const std::string address = fmt::format("{:#x}", caught.address);
    finding.facts.push_back({"address", address});
    text += " at address " + address;
  }
  if (const std::string_view cause = fault_cause(signal, caught.code); !cause.empty()) {
    text += fmt::format(" ({})", cause);
  }
  if (caught.sender != 0 &&
      caught.sender != (process.inner_pid != 0 ? process.inner_pid : process.pid)) {
    finding.facts.push_back({"sender", int64_t{caught.sender}});
    text += fmt::format(" from pid {}", caught.sender);
  }
  if (thread == nullptr) {
    text += "; its stack at that moment was not seen.";
    return finding;
  }
  const StackId stack = thread->runs.back().stack;
  text += own_place(suspect.profile, stack) + ".";
  if (const HeapDamage& damage = process.outcome.heap_damage; !damage.part.empty())
    text += " The heap is damaged: " + damage_words(damage);
  finding.stacks.push_back({"crashed", thread->tid, stack});
  return finding;
}

}  // namespace

void find_crashes(const std::vector<Suspect>& suspects, Findings& findings) {
  std::map<std::pair<int, std::string>, std::vector<const Suspect*>> alike;
  for (const Suspect& suspect : suspects) {
    const int signal = suspect.process.outcome.signal;
    if (!is_crash_signal(signal)) continue;
    const Thread* thread = crashed_thread(suspect);
    alike[{signal, thread != nullptr ? own_place(suspect.profile, thread->runs.back().stack) : "?"}]
        .push_back(&suspect);
  }
  if (alike.empty()) return;
  const std::vector<MemberId> id_of = process_ids(suspects[0].profile);
  for (const auto& [key, group] : alike) {
    Finding finding = crash_finding(*group[0]);
    finding.processes.clear();
    std::set<MemberId> ids;
    for (const Suspect* suspect : group) {
      finding.processes.push_back(suspect->index());
      ids.insert(id_of[suspect->index()]);
    }
    std::vector<MemberId> ranks;
    std::vector<MemberId> pids;
    for (const MemberId& id : ids) (id.kind == IdKind::rank ? ranks : pids).push_back(id);
    if (!ranks.empty()) {
      finding.facts.push_back({"ranks", id_list(ranks)});
      finding.text +=
          fmt::format(" {} {} got it.", ranks.size() == 1 ? "Rank" : "Ranks", id_list(ranks, 16));
    }
    if (!pids.empty() && group.size() > 1) {
      finding.text += fmt::format(" {} {} got it.", pids.size() == 1 ? "Process" : "Processes",
                                  id_list(pids, 8));
    }
    findings.push_back(std::move(finding));
    if (const Process& first = group[0]->process; !first.outcome.heap_damage.part.empty()) {
      findings.push_back(damage_finding(first.pid, first.outcome.heap_damage));
      findings.back().processes = {group[0]->index()};
    }
  }
}

}  // namespace hotstack
