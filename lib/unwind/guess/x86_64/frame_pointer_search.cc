#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "arch/code_patterns.h"
#include "arch/x86_64/frame_patterns.h"
#include "unwind/guess/code_walk.h"
#include "unwind/guess/guesses.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

constexpr uint64_t kLargestFrame = 16 << 20;
constexpr uint64_t kMostArguments = 256;
constexpr size_t kMostCodeBytes = 16 << 10;

// How well a word on the stack fits as the return address of the function.
enum class Fit { none, remote, possible, direct };

class Search {
 public:
  Search(AddressRange function, CodeMap& code, StackReader& stack)
      : function_(function), code_(code), stack_(stack) {}

  // Nothing, if the stack ends before `frame_pointer`.
  std::optional<Fit> fit_at(Address frame_pointer) {
    const auto word = stack_.word_at(frame_pointer + kSlotSize);
    if (!word) return std::nullopt;
    // A signal handler returns to code that no call precedes.
    const UnwindRule* caller = code_.rule_at(Address{*word} - 1);
    if (caller != nullptr ? caller->signal_frame : is_signal_return({*word}, code_))
      return Fit::possible;
    const auto call = call_before({*word}, code_);
    if (!call || !links_upward(frame_pointer, caller)) return Fit::none;
    return fit_of(*call);
  }

  Fit fit_of(const Call& call) {
    if (!call.target) return Fit::possible;
    return *call.target == function_.start ? Fit::direct : fit_through(*call.target, 2);
  }

 private:
  // A caller that keeps a frame pointer too has its own further up.
  bool links_upward(Address frame_pointer, const UnwindRule* caller) const {
    if (caller == nullptr || !caller->cfa || caller->cfa->from != kFramePointer) return true;
    const Address saved{stack_.peek(frame_pointer).value_or(0)};
    return saved > frame_pointer && saved - frame_pointer <= kLargestFrame;
  }

  // Whether a call of `callee` can end up in the function by jumps: through a stub, by tail calls,
  // or because the function is the cold part of `callee`.
  Fit fit_through(Address callee, int depth) {
    if (const auto slot = slot_of_stub(code_.bytes_at(callee, 16), callee)) {
      const auto target = code_.pointer_at(*slot);
      if (!target || *target == function_.start || depth == 0) return Fit::possible;
      return std::max(Fit::remote, fit_through(*target, depth - 1));
    }
    const auto range = code_.function_at(callee);
    if (!range || range->start != callee) return Fit::none;
    const Jumps jumps =
        jumps_in(code_.bytes_at(callee, std::min(range->size(), kMostCodeBytes)), callee);
    Fit best = jumps.indirect ? Fit::remote : Fit::none;
    for (const Address target : jumps.targets) {
      if (function_.contains(target)) return Fit::possible;
      if (depth > 1 && !range->contains(target) && code_.is_code(target)) {
        best = std::max(best, fit_through(target, depth - 1));
      }
    }
    return best;
  }

  const AddressRange function_;
  CodeMap& code_;
  StackReader& stack_;
};

// The bytes that the prologue pushes after the frame pointer.
uint64_t size_of_pushes(const UnwindRule& rule) {
  const int64_t lowest = std::min(rule.lowest_slot, -2 * static_cast<int64_t>(kSlotSize));
  return std::min(0 - static_cast<uint64_t>(lowest) - 2 * kSlotSize, kRegisterCount * kSlotSize);
}

// libffi's ffi_call_unix64 moves its return address and the saved frame pointer above the arguments
// that it passes, and points its own frame pointer `gap` bytes below them.
std::optional<LocatedFramePointer> search_above_arguments(Search search, Address sp, uint64_t gap) {
  constexpr uint64_t kReach = 4096;
  for (uint64_t arguments = 0; arguments <= kReach; arguments += kSlotSize) {
    const std::optional<Fit> fit = search.fit_at(sp + arguments + gap);
    if (!fit) break;
    if (fit != Fit::direct) continue;
    return LocatedFramePointer{sp + arguments, arguments == 0 ? Found::instructions : Found::scan};
  }
  return std::nullopt;
}

// What alloca has taken is not cleared, so it still holds the frames of calls that have returned.
// One of those is told from the function's own by the frames that seem to stand above it.
class Lineage {
 public:
  enum class Verdict { sound, stale, undecided };

  // `fixed_size` is the most from the frame pointer to the stack pointer, before any alloca.
  Lineage(const RawFrame& frame, AddressRange function, uint64_t fixed_size, CodeMap& code)
      : frame_(frame), function_(function), fixed_size_(fixed_size), code_(code) {}

  Verdict judge(Address frame_pointer, Fit fit, const StackReader& stack) {
    std::vector<Link> links;
    const Verdict verdict = follow(frame_pointer, fit, stack, links);
    if (verdict == Verdict::stale) stale_.insert(links.begin(), links.end());
    return verdict;
  }

 private:
  using Link = std::pair<Address, uint64_t>;  // a frame's stack pointer and frame pointer

  Verdict follow(Address frame_pointer, Fit fit, StackReader stack,
                 std::vector<Link>& links) const {
    constexpr int kMostFrames = 2048;
    // It is not where the function's own frame would end without alloca.
    const bool searched = frame_pointer - frame_.registers.sp() > fixed_size_;
    RawFrame caller =
        caller_at(frame_pointer + kSlotSize, stack.peek(frame_pointer), Found::scan, stack);
    // A call through a pointer fits any function. If another such call stands further up, that may
    // be the true one. The last few are those by which every thread starts.
    constexpr int kStartingFrames = 3;
    const bool by_pointer = searched && is_called_by_pointer(caller);
    std::optional<int> rival;
    int depth = 0;
    for (; depth < kMostFrames && caller.code.is_return(); ++depth) {
      const Address place = caller.code.inside();
      if (function_.contains(place)) return judge_return(caller, fit);
      links.emplace_back(caller.registers.sp(), caller.registers.get(kFramePointer).value_or(0));
      if (stale_.contains(links.back())) return Verdict::stale;
      const UnwindRule* rule = code_.rule_at(place);
      if (rule == nullptr ? !searched || code_.is_generated(place) || code_.frame_shape_at(place)
                          // Without a frame pointer, the step would be a search again.
                          : rule->needs_frame_pointer && !caller.registers.get(kFramePointer)) {
        break;
      }
      const Step step = step_natively(caller, code_, stack);
      if (const auto* end = std::get_if<StackEnd>(&step)) {
        const bool uncopied =
            stack.missing && *stack.missing - caller.registers.sp() <= kLargestFrame;
        // Any word of 0 would pass for the end of the stack.
        const bool root =
            *end == StackEnd::root && (!searched || rule == nullptr || rule->outermost);
        if (root || uncopied) break;
        return Verdict::stale;
      }
      const auto& next = std::get<RawFrame>(step);
      if (next.code.is_return() && !can_have_called(next, caller, stack)) return Verdict::stale;
      if (!rival && by_pointer && is_called_by_pointer(next)) rival = depth;
      caller = next;
    }
    return rival && depth - *rival > kStartingFrames ? Verdict::undecided : Verdict::sound;
  }

  bool is_called_by_pointer(const RawFrame& caller) const {
    const auto call = call_before(caller.code.value(), code_);
    return call && !call->target;
  }

  bool can_have_called(const RawFrame& caller, const RawFrame& callee, StackReader& stack) const {
    if (caller.registers.sp() <= callee.registers.sp()) return false;
    const auto call = call_before(caller.code.value(), code_);
    // Signal handlers, coroutines and interpreters return to code that no call precedes.
    if (!call) return caller.code.value() == Address{} || code_.is_code(caller.code.value());
    const auto function = code_.function_at(callee.code.inside());
    return !function || Search(*function, code_, stack).fit_of(*call) != Fit::none;
  }

  // The frames lead back into the function: to a call of it further up, or to this very one, at a
  // time before it took more of the stack.
  Verdict judge_return(const RawFrame& earlier, Fit fit) const {
    if (!leads_here_through_alloca(earlier)) return Verdict::sound;
    const Address frame_pointer{earlier.registers.get(kFramePointer).value_or(0)};
    const bool had_taken_none = frame_pointer - earlier.registers.sp() <= fixed_size_ + kSlotSize;
    return had_taken_none && fit != Fit::direct ? Verdict::stale : Verdict::undecided;
  }

  bool leads_here_through_alloca(const RawFrame& earlier) const {
    CodeWalk walk(code_, {.pc = earlier.code.value(), .sp = earlier.registers.sp()}, std::nullopt);
    while (const auto at = walk.next()) {
      if (at->pc + at->instruction.size == frame_.code.value()) return !at->sp;
    }
    return false;
  }

  const RawFrame& frame_;
  const AddressRange function_;
  const uint64_t fixed_size_;
  CodeMap& code_;
  std::set<Link> stale_;
};

std::optional<LocatedFramePointer> search_above_alloca(Search search, Lineage& lineage,
                                                       Address lowest, const StackReader& stack) {
  for (Address at = lowest; at - lowest <= kLargestFrame; at = at + kStackAlignment) {
    const std::optional<Fit> fit = search.fit_at(at);
    if (!fit) break;
    if (fit < (at == lowest ? Fit::remote : Fit::possible)) continue;
    const Lineage::Verdict verdict = lineage.judge(at, *fit, stack);
    if (verdict == Lineage::Verdict::undecided) break;
    if (verdict == Lineage::Verdict::stale) continue;
    const bool certain = at == lowest && fit >= Fit::possible;
    return LocatedFramePointer{at, certain ? Found::instructions : Found::scan};
  }
  return std::nullopt;
}

}  // namespace

std::optional<LocatedFramePointer> search_frame_pointer(const RawFrame& frame,
                                                        const UnwindRule& rule, CodeMap& code,
                                                        StackReader& stack) {
  const auto function = code.function_at(frame.code.inside());
  if (!function) return std::nullopt;
  Search search(*function, code, stack);
  if (rule.cfa && std::cmp_greater(rule.cfa->bytes, 2 * kSlotSize)) {
    return search_above_arguments(search, frame.registers.sp(), rule.cfa->bytes - 2 * kSlotSize);
  }
  const auto aligned = [](Address address) {
    return Address{(address.value + kStackAlignment - 1) & ~(kStackAlignment - 1)};
  };
  const Address lowest = frame.registers.sp() + size_of_pushes(rule);
  const std::string bytes =
      code.bytes_at(function->start, std::min(function->size(), 4 * kMostCodeBytes));
  const uint64_t locals = size_of_locals(bytes);
  const Address expected = aligned(lowest + std::min(locals, kLargestFrame));

  const std::optional<Fit> fit = search.fit_at(expected);
  if (stack.missing) return std::nullopt;
  const bool variable = has_variable_frame(bytes);
  const uint64_t padding = std::min(size_of_alignment(bytes), kPageSize);
  Lineage lineage(frame, *function, expected + padding - frame.registers.sp(), code);
  if (fit >= Fit::remote) {
    if (variable) return search_above_alloca(search, lineage, expected, stack);
    return LocatedFramePointer{expected, fit == Fit::remote ? Found::scan : Found::instructions};
  }
  // The last 8 bytes of that room may be padding for an argument, and were taken back after the
  // call. Or all of it was made later, for the arguments of a call.
  const Address unpadded = expected != lowest + locals ? expected - kStackAlignment : expected;
  for (const Address lower : {unpadded, aligned(lowest)}) {
    if (lower < lowest || search.fit_at(lower) != Fit::direct) continue;
    if (variable && lineage.judge(lower, Fit::direct, stack) != Lineage::Verdict::sound) continue;
    return LocatedFramePointer{lower, Found::scan};
  }
  const bool pushed = pops_arguments(code.bytes_at(frame.code.value(), 8));
  if (variable) {
    const auto located = search_above_alloca(search, lineage, expected, stack);
    if (located || !pushed || sizes_frame_as_it_runs(bytes)) return located;
  }
  // Below `expected` lie the locals, full of the return addresses of calls long past. Above it, a
  // frame of fixed size has nothing but pushed arguments, and what is found belongs to a caller.
  for (uint64_t above = kStackAlignment; above <= kMostArguments; above += kStackAlignment) {
    const std::optional<Fit> here = search.fit_at(expected + above);
    if (!here) break;
    if (here >= (pushed ? Fit::possible : Fit::direct)) {
      return LocatedFramePointer{expected + above, Found::scan};
    }
  }
  return std::nullopt;
}

}  // namespace hotstack
