#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>

#include "analyze/findings/detectors.h"
#include "profile/compiler_marks.h"
#include "profile/fields.h"

namespace hotstack {
namespace {

constexpr double kLeastCompilingPercent = 20;
constexpr uint64_t kLeastCompilingSamples = 5;

// A call that waits for its method to be compiled.
struct AwaitedCall {
  FrameId mark{};
  std::optional<FrameId> caller;
  std::optional<FrameId> own_caller;  // set if `caller` is in the language's own library

  auto operator<=>(const AwaitedCall&) const = default;
};

struct CompilerWork {
  uint64_t samples = 0;
  uint64_t inference = 0;
  uint64_t llvm = 0;
  uint64_t untold = 0;  // not among `samples`: their stacks are cut too short to tell
  std::map<AwaitedCall, uint64_t> calls;
};

bool is_inference(const Frame& frame) { return frame.role == FrameRole::inference; }

void add_compiler_work(const Profile& profile, StackId stack, uint64_t samples,
                       CompilerWork& work) {
  std::optional<AwaitedCall> call;
  bool infers = false;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_language(frame.kind)) continue;
    if (!call) {
      infers = infers || is_inference(frame);
      if (frame.function == kInferenceMark) work.inference += samples;
      if (frame.function == kLlvmMark) work.llvm += samples;
      if (marked_method(frame)) call = AwaitedCall{id};
      continue;
    }
    if (!call->caller) call->caller = id;
    if (frame.role != FrameRole::program) continue;
    if (call->caller != id) call->own_caller = id;
    break;
  }
  if (!call && !is_complete(profile.stacks.end(stack))) {
    (infers ? work.samples : work.untold) += samples;
    work.inference += infers ? samples : 0;
  }
  if (!call) return;
  work.samples += samples;
  work.calls[*call] += samples;
}

CompilerWork compiler_work(const Profile& profile, const Thread& thread) {
  std::map<StackId, uint64_t> stacks;
  for (const Run& run : thread.runs) stacks[run.stack] += run.count;
  CompilerWork work;
  for (const auto& [stack, samples] : stacks) add_compiler_work(profile, stack, samples, work);
  return work;
}

double compiling_share(uint64_t part, uint64_t whole) {
  return percent_of(static_cast<double>(part), static_cast<double>(whole));
}

std::string phase_words(const CompilerWork& work) {
  if (work.inference == work.samples) return ", in type inference";
  if (work.llvm == work.samples) return ", in LLVM";
  if (work.inference + work.llvm == 0) return "";
  return fmt::format(", {:.0f}% of that in type inference and {:.0f}% in LLVM",
                     compiling_share(work.inference, work.samples),
                     compiling_share(work.llvm, work.samples));
}

void add_place(const std::string& role, const Frame& frame, Finding& finding) {
  finding.facts.push_back({role, frame.function});
  if (frame.line == 0) return;
  finding.facts.push_back({role + "_file", frame.file});
  finding.facts.push_back({role + "_line", int64_t{frame.line}});
}

void add_costliest_call(const Profile& profile, const CompilerWork& work, Finding& finding) {
  const auto& [call, samples] =
      *std::ranges::max_element(work.calls, {}, [](const auto& entry) { return entry.second; });
  Frame method = profile.frames[call.mark];
  method.function = std::string(marked_method(method).value_or(""));
  if (method.function.empty() && !call.caller) return;
  uint64_t all = 0;  // a cut stack does not tell which it is for
  for (const auto& entry : work.calls) all += entry.second;
  finding.text += samples == all
                      ? ", for "
                      : fmt::format(". {:.0f}% of it is for ", compiling_share(samples, all));
  finding.text += method.function.empty() ? "a method" : frame_words(method);
  if (!method.function.empty()) add_place("method", method, finding);
  if (call.caller) {
    finding.text += ", called from " + frame_words(profile.frames[*call.caller]);
    add_place("caller", profile.frames[*call.caller], finding);
  }
  if (call.own_caller) finding.text += " under " + frame_words(profile.frames[*call.own_caller]);
}

}  // namespace

void find_compiling(const Suspect& suspect, Findings& findings) {
  const Profile& profile = suspect.profile;
  const auto marked = std::ranges::find_if(profile.frames, [](const Frame& frame) {
    return marked_method(frame) || is_inference(frame);
  });
  if (marked == profile.frames.end()) return;
  std::string language = saved_name(marked->kind);
  language[0] = static_cast<char>(std::toupper(language[0]));

  for (const Thread* thread : suspect.threads) {
    const CompilerWork work = compiler_work(profile, *thread);
    const double percent = compiling_share(work.samples, thread->samples() - work.untold);
    const uint64_t least = suspect.is_snapshot() ? 1 : kLeastCompilingSamples;
    if (percent < kLeastCompilingPercent || work.samples < least) continue;

    Finding finding = suspect.finding(FindingKind::compiling, {thread});
    finding.text = fmt::format(
        "Compiling: {} {} in {}'s compiler{}", thread_words(profile, {thread}),
        suspect.is_snapshot() ? "is" : fmt::format("spent {:.0f}% of its time", percent), language,
        phase_words(work));
    finding.facts = {{"percent", percent},
                     {"inference_percent", compiling_share(work.inference, work.samples)},
                     {"llvm_percent", compiling_share(work.llvm, work.samples)}};
    if (work.calls.empty()) {
      finding.text += ". Its stack is cut; a larger --max-depth shows the method and its caller";
    } else {
      add_costliest_call(profile, work, finding);
    }
    finding.text += '.';
    finding.stuck = {thread};
    finding.gist = fmt::format("is in {}'s compiler", language);
    findings.push_back(std::move(finding));
  }
}

}  // namespace hotstack
