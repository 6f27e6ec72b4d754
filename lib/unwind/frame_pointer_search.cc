#include "unwind/frame_pointer_search.h"

#include <algorithm>
#include <utility>

#include "unwind/return_slot.h"
#include "unwind/x86_64.h"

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
    if (!call->target) return Fit::possible;
    if (*call->target == function_.start) return Fit::direct;
    return fit_through(*call->target, 2);
  }

 private:
  // A caller that keeps a frame pointer too has its own further up.
  bool links_upward(Address frame_pointer, const UnwindRule* caller) const {
    const auto base = caller != nullptr ? caller->cfa.as_register_plus() : std::nullopt;
    if (!base || base->first != kFramePointer) return true;
    const Address saved{stack_.peek(frame_pointer).value_or(0)};
    return saved > frame_pointer && saved - frame_pointer <= kLargestFrame;
  }

  // Whether a call of `callee` can end up in the function by jumps: through a stub, by tail calls,
  // or because the function is the cold part of `callee`.
  Fit fit_through(Address callee, int depth) {
    if (is_jump_stub(code_.bytes_at(callee, 8))) return Fit::possible;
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
  int64_t lowest = -2 * static_cast<int64_t>(kSlotSize);
  for (const UnwindRule::Saved& saved : rule.saved) {
    lowest = std::min(lowest, saved.location.as_cfa_plus().value_or(0));
  }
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

}  // namespace

std::optional<LocatedFramePointer> search_frame_pointer(const RawFrame& frame,
                                                        const UnwindRule& rule, CodeMap& code,
                                                        StackReader& stack) {
  const auto function = code.function_at(frame.code.inside());
  if (!function) return std::nullopt;
  Search search(*function, code, stack);
  if (const auto base = rule.cfa.as_register_plus();
      base && std::cmp_greater(base->second, 2 * kSlotSize)) {
    return search_above_arguments(search, frame.registers.sp(), base->second - 2 * kSlotSize);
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
  if (fit >= Fit::possible) return LocatedFramePointer{expected, Found::instructions};
  if (fit == Fit::remote) return LocatedFramePointer{expected, Found::scan};
  // The last 8 bytes of that room may be padding for an argument, and were taken back after the
  // call.
  const Address unpadded = expected - kStackAlignment;
  if (expected != lowest + locals && unpadded > lowest && search.fit_at(unpadded) == Fit::direct) {
    return LocatedFramePointer{unpadded, Found::scan};
  }
  // What looked like room for locals may have been made later, for the arguments of a call.
  if (search.fit_at(aligned(lowest)) == Fit::direct) {
    return LocatedFramePointer{aligned(lowest), Found::scan};
  }
  // Below `expected` lie the locals, full of the return addresses of calls long past. Above it, a
  // frame of fixed size has nothing but pushed arguments, and what is found belongs to a caller.
  const bool variable = has_variable_frame(bytes);
  const bool pushed = pops_arguments(code.bytes_at(frame.code.value(), 8));
  const Fit needed = variable || pushed ? Fit::possible : Fit::direct;
  const uint64_t limit = variable ? kLargestFrame : kMostArguments;
  for (uint64_t above = kStackAlignment; above <= limit; above += kStackAlignment) {
    const std::optional<Fit> here = search.fit_at(expected + above);
    if (!here) break;
    if (here >= needed) return LocatedFramePointer{expected + above, Found::scan};
  }
  return std::nullopt;
}

}  // namespace hotstack
