#pragma once

#include "analyze/analyze.h"
#include "analyze/jobs/members.h"
#include "formats/text/outline.h"

namespace hotstack {

// For a reader: the findings that are alike are one.
Diagnosis diagnose_for_reader(const Profile& profile, const View& view = {});
// Text from other tools has too little in it for one, unless something is found.
bool has_verdict(const Profile& profile, const Verdict& verdict);
void print_verdict(const Verdict& verdict, TextPage& page);

// A finding's sentences, with the word that opens them set off.
void print_finding(const Finding& finding, TextPage& page);

// The thread of one of a finding's stacks, as a heading names it. `ids` are of the processes.
std::string evidence_thread(const Profile& whole, std::span<const MemberId> ids,
                            const Finding& finding, const Finding::Stack& stack);
Outline evidence_outline(const Profile& whole, const View& view, const Labeller& labeller,
                         const Finding::Stack& stack);

// The stacks that a finding rests on, under their roles. `whole` is the profile that was analyzed.
void print_evidence(const Profile& whole, const View& view, const Labeller& labeller,
                    const Finding& finding, TextPage& page, OutlinePrinter& printer);

}  // namespace hotstack
