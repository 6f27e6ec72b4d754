#include "formats/text/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/jobs/job_findings.h"
#include "formats/text/summary.h"

namespace hotstack {
namespace {

std::string finding_title(const Finding& finding) {
  return finding.text.substr(0, finding.text.find(':') + 1);
}

}  // namespace

Diagnosis diagnose_for_reader(const Profile& profile, const View& view) {
  Diagnosis diagnosis = diagnose(profile, view);
  diagnosis.findings = fold_alike(profile, std::move(diagnosis.findings));
  return diagnosis;
}

bool has_verdict(const Profile& profile, const Verdict& verdict) {
  return verdict.state == Verdict::State::trouble || profile.stats.started != Nanos(0) ||
         profile.stats.rate != 0;
}

void print_verdict(const Verdict& verdict, TextPage& page) {
  const std::string title = verdict.text.substr(0, verdict.text.find(':') + 1);
  const Ink ink = verdict.state == Verdict::State::trouble ? Ink::alarm : Ink::strong;
  page.paragraph({{title, ink}, {verdict.text.substr(title.size())}}, 2);
}

void print_finding(const Finding& finding, TextPage& page) {
  const std::string title = finding_title(finding);
  page.paragraph({{title, Ink::alarm}, {finding.text.substr(title.size())}}, 2);
}

std::string evidence_thread(const Profile& whole, std::span<const MemberId> ids,
                            const Finding& finding, const Finding::Stack& stack) {
  if (stack.tid == 0) return "";
  const std::string& host = whole.processes[finding.processes[0]].host;
  const auto thread = std::ranges::find_if(whole.threads, [&](const Thread& one) {
    return one.tid == stack.tid && whole.processes[one.process].host == host;
  });
  if (thread != whole.threads.end()) return heading_of_threads(whole, ids, {&*thread});
  const auto other = std::ranges::find(whole.followed.threads, stack.tid, &Thread::tid);
  if (other == whole.followed.threads.end()) return "";
  const pid_t pid = whole.followed.processes[other->process].pid;
  return pid == other->tid ? fmt::format("{} (pid {})", other->name, pid)
                           : fmt::format("{} ({}; pid {})", other->name, other->tid, pid);
}

Outline evidence_outline(const Profile& whole, const View& view, const Labeller& labeller,
                         const Finding::Stack& stack) {
  std::vector<FrameId> frames = whole.stacks.frames(stack.stack);
  std::erase_if(frames, [&](FrameId id) { return !view.shows(whole.frames[id]); });
  return outline_of(whole, labeller, frames, whole.stacks.end(stack.stack));
}

void print_evidence(const Profile& whole, const View& view, const Labeller& labeller,
                    const Finding& finding, TextPage& page, OutlinePrinter& printer) {
  // The stacks of these kinds lead the sections of running and waiting threads.
  if (finding.kind == FindingKind::spin || finding.kind == FindingKind::retry ||
      finding.kind == FindingKind::uninterruptible || finding.stacks.empty()) {
    return;
  }
  page.gap();
  page.line({{finding_title(finding) + " the stacks", Ink::strong}});
  printer.forget();
  const std::vector<MemberId> ids = process_ids(whole);
  for (const Finding::Stack& stack : finding.stacks) {
    page.paragraph(
        {{"  " + stack.role + "  ", Ink::strong}, {evidence_thread(whole, ids, finding, stack)}},
        4);
    printer.print(evidence_outline(whole, view, labeller, stack));
  }
}

}  // namespace hotstack
