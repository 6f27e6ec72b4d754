#include <algorithm>
#include <map>

#include "arch/code_patterns.h"
#include "arch/x86_64/frame_patterns.h"
#include "unwind/guess/code_walk.h"
#include "unwind/guess/x86_64/steppers.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

// A stack is full of the return addresses of calls long past. The scan tries this many.
constexpr int kMostCandidates = 24;
constexpr uint64_t kScanReach = 16 << 10;  // above the function's locals

class Scan {
 public:
  Scan(const RawFrame& frame, CodeMap& code, StackReader& stack)
      : frame_(frame), code_(code), stack_(stack) {}

  std::optional<Step> run() {
    const auto chained = slot_by_frame_pointer(frame_, code_, stack_);
    const Address locals_end = frame_.registers.sp() + size_of_locals_so_far();
    const Address end = chained ? *chained + kSlotSize : locals_end + kScanReach;
    std::optional<RawFrame> plausible;
    Address slot = std::min(locals_end, chained.value_or(locals_end));
    for (int tried = 0; slot < end && tried < kMostCandidates; slot = slot + kSlotSize) {
      const auto word = stack_.peek(slot);
      if (!word) break;
      if (!may_be_return_address(word, code_)) continue;
      ++tried;
      const Verdict verdict = judge(slot, {*word});
      if (verdict.proved) {
        return caller_at(slot, verdict.fp, slot == chained ? Found::frame_pointer : Found::scan,
                         stack_);
      }
      // A function that pushed the frame pointer as it still is has not made it its own.
      const auto fp = frame_.registers.get(kFramePointer);
      if (verdict.possible && chained && stack_.peek(slot - kSlotSize) == fp) {
        return caller_at(slot, fp, Found::scan, stack_);
      }
      if (verdict.possible && !plausible && !chained && has_sound_caller(slot)) {
        plausible = caller_at(slot, frame_pointer_below(slot), Found::scan, stack_);
      }
    }
    if (chained)
      return caller_at(*chained, stack_.word_at(*chained - kSlotSize), Found::scan, stack_);
    if (const auto usual = step_by_usual_frame()) return usual;
    if (plausible) return *plausible;
    if (slot < end) stack_.word_at(slot);  // the next copy is to reach further
    return std::nullopt;
  }

 private:
  struct Verdict {
    bool proved = false;
    bool possible = false;
    std::optional<uint64_t> fp;
  };

  // The call before `word` is proved right if its target leads here, and builds on the way exactly
  // the frame that lies between `slot` and the stack pointer.
  Verdict judge(Address slot, Address word) {
    const auto call = call_before(word, code_);
    if (!call && !is_signal_return(word, code_))
      return {.possible = frame_pointer_below(slot).has_value()};
    if (!call || !call->target) return {.possible = true};
    CodeWalk walk(code_, {.pc = *call->target, .sp = slot}, std::nullopt);
    const auto at = walk.arrive_at(frame_);
    if (!at || !at->sp) return {.possible = at || walk.incomplete()};
    // An interpreter may have extended its caller's frame, to make room for its locals.
    if (*at->sp > frame_.registers.sp())
      return {.possible = code_.is_generated(frame_.code.inside())};
    if (*at->sp < frame_.registers.sp()) return {};
    return {
        .proved = true,
        .fp = at->fp.pushed ? stack_.word_at(*at->fp.pushed) : frame_.registers.get(kFramePointer)};
  }

  // No walk gets past a jump through a table. But beyond its prologue, a function's frame mostly
  // keeps one size.
  std::optional<RawFrame> step_by_usual_frame() {
    const auto function = code_.function_at(frame_.code.inside());
    if (!function) return std::nullopt;
    const Address sp = frame_.registers.sp();
    std::map<uint64_t, int> sizes;
    CodeWalk walk(code_, {.pc = function->start, .sp = sp}, std::nullopt);
    while (const auto at = walk.next()) {
      if (at->sp && *at->sp < sp && function->contains(at->pc)) ++sizes[sp - *at->sp];
    }
    if (sizes.empty()) return std::nullopt;
    const Address slot = sp + std::ranges::max_element(sizes, {}, [](const auto& size) {
                                return size.second;
                              })->first;
    const auto word = stack_.peek(slot);
    if (!is_return_address(word, code_) || !judge(slot, {*word}).possible) return std::nullopt;
    return caller_at(slot, frame_pointer_below(slot), Found::scan, stack_);
  }

  // From the nearest instruction before this place that makes room on the stack and leads here.
  uint64_t size_of_locals_so_far() {
    constexpr int kMostTries = 3;
    const Address pc = frame_.code.value();
    std::string before;
    for (size_t size = 4096; size >= 64 && before.empty(); size /= 4) {
      before = code_.bytes_at(pc - size, size);
      if (before.size() != size) before.clear();
    }
    const Address sp = frame_.registers.sp();
    size_t at = before.size();
    for (int i = 0; i < kMostTries; ++i) {
      at = last_stack_allocation(std::string_view(before).substr(0, at));
      if (at == std::string::npos) break;
      CodeWalk walk(code_, {.pc = pc - (before.size() - at), .sp = sp}, std::nullopt);
      if (const auto here = walk.arrive_at(frame_)) {
        const uint64_t size = sp - here->sp.value_or(sp);
        return size <= kLargestSearchedFrame ? size & ~(kSlotSize - 1) : 0;
      }
    }
    return 0;
  }

  // The word below `slot`, if it points to a frame further up, as a saved frame pointer does.
  std::optional<uint64_t> frame_pointer_below(Address slot) const {
    const Address fp{stack_.peek(slot - kSlotSize).value_or(0)};
    if (fp <= slot || !may_be_return_address(stack_.peek(fp + kSlotSize), code_))
      return std::nullopt;
    return fp.value;
  }

  // A true return address stands where the calling convention puts it, and leads on to another.
  bool has_sound_caller(Address slot) {
    const bool aligned = (slot + kSlotSize).value % kStackAlignment == 0;
    if (!aligned && !code_.is_generated(frame_.code.inside())) return false;
    StackReader scratch = stack_;
    const auto next =
        step_by_table(caller_at(slot, std::nullopt, Found::scan, scratch), code_, scratch);
    const RawFrame* caller = next ? std::get_if<RawFrame>(&*next) : nullptr;
    return caller == nullptr || !caller->code.is_return() ||
           is_return_address(caller->code.value().value, code_);
  }

  const RawFrame& frame_;
  CodeMap& code_;
  StackReader& stack_;
};

}  // namespace

std::optional<Step> step_by_scan(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  return Scan(frame, code, stack).run();
}

}  // namespace hotstack
