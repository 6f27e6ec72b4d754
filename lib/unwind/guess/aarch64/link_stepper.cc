// A sleeper in a function that calls no other has its return address in a register alone. But the
// stack has the address to which its caller returns, and the call before that names the caller. If
// that function calls the sleeper's, with a frame that puts the address just there, it is the one.
#include <algorithm>
#include <set>
#include <vector>

#include "arch/instruction.h"
#include "unwind/guess/aarch64/prologue.h"
#include "unwind/guess/guesses.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

class CallerSearch {
 public:
  CallerSearch(const RawFrame& leaf, Address sp, CodeMap& code, StackReader& stack)
      : leaf_(leaf), sp_(sp), code_(code), stack_(stack) {}

  Step run() {
    constexpr uint64_t kReach = 128 << 10;
    constexpr size_t kMostCandidates = 24;
    std::vector<Address> slots;
    for (Address slot = sp_; slot - sp_ < kReach && slots.size() < kMostCandidates;
         slot = slot + kSlotSize) {
      const auto word = stack_.peek(slot);
      if (!word) {
        if (slots.empty()) stack_.word_at(slot);  // the next copy is to reach further
        break;
      }
      if (!may_be_return_address(word, code_)) continue;
      slots.push_back(slot);
      const std::optional<Address> target = target_before(slot);
      if (!target) continue;
      for (const AddressRange function : functions_behind(*target)) {
        if (auto caller = caller_in(function, slot)) return *caller;
      }
    }
    std::erase_if(slots,
                  [&](Address slot) { return slot != slots.front() && target_before(slot); });
    for (const bool of_objects : {false, true}) {
      if (auto caller = called_through_pointer(slots, of_objects)) return *caller;
    }
    for (const Address slot : slots) {
      if (auto next = caller_by_record(slot - kSlotSize, Found::scan, code_, stack_)) {
        next->lacks_callee = true;
        return *next;
      }
    }
    return stack_.failed ? StackEnd::unreadable : StackEnd::no_unwind_info;
  }

 private:
  static constexpr uint64_t kMostCodeBytes = 64 << 10;

  std::optional<Address> target_before(Address slot) {
    const auto call = call_before({without_signature(stack_.peek(slot).value_or(0))}, code_);
    return call ? call->target : std::nullopt;
  }

  // Without symbols or tables, its end is a guess.
  AddressRange function_from(Address entry) {
    constexpr uint64_t kUsualSize = 1024;
    return code_.function_at(entry).value_or(AddressRange{entry, entry + kUsualSize});
  }

  std::string bytes_of(AddressRange function) {
    return code_.bytes_at(function.start, std::min(function.size(), kMostCodeBytes));
  }

  // Those that a call of `target` can end up in, by stubs and by jumps.
  std::vector<AddressRange> functions_behind(Address target) {
    constexpr size_t kMostFunctions = 8;
    std::vector<AddressRange> functions{function_from(entry_behind(target, code_))};
    for (size_t i = 0; i < functions.size(); ++i) {
      for (const Address next : jumps_in(bytes_of(functions[i]), functions[i].start).targets) {
        const auto holds = [&](const AddressRange& known) { return known.contains(next); };
        if (functions.size() < kMostFunctions && std::ranges::none_of(functions, holds) &&
            code_.is_code(next)) {
          functions.push_back(function_from(entry_behind(next, code_)));
        }
      }
    }
    return functions;
  }

  bool leads_to_leaf(Address target, bool by_jumps) {
    const Address pc = leaf_.code.inside();
    if (!code_.function_at(pc)) {
      const auto built = frame_built_from(entry_behind(target, code_), leaf_, code_);
      return built && !built->link_slot;
    }
    if (!by_jumps) return function_from(entry_behind(target, code_)).contains(pc);
    return std::ranges::any_of(functions_behind(target),
                               [&](auto one) { return one.contains(pc); });
  }

  // The frame pointer that a frame has saved tells where its caller's frame begins.
  bool may_end_at(Address top, Address slot, const UnwindRule& rule) {
    if (!rule.fp_slot || top + *rule.fp_slot + kSlotSize != slot) return true;
    const UnwindRule* outer =
        code_.rule_at(Address{without_signature(stack_.peek(slot).value_or(0))} - 1);
    if (outer == nullptr || !outer->fp_slot || !outer->cfa || outer->cfa->from != kStackPointer)
      return true;
    const Address fp{stack_.peek(slot - kSlotSize).value_or(0)};
    // Code that keeps no frame pointer has other things in that register.
    const bool is_record = fp > slot && is_return_address(stack_.peek(fp + kSlotSize), code_);
    return !is_record || fp - *outer->fp_slot - outer->cfa->bytes == top;
  }

  // Whether `caller`, a frame of `function`, keeps its own return address in `slot`.
  bool keeps_link_in(Address slot, AddressRange function, RawFrame& caller) {
    if (code_.frame_shape_at(caller.code.inside())) return slot == sp_;
    const UnwindRule* rule = code_.rule_at(caller.code.inside());
    if (rule != nullptr && rule->cfa && rule->cfa->from == kStackPointer) {
      const Address top = sp_ + rule->cfa->bytes;
      return rule->link_slot && top + *rule->link_slot == slot && may_end_at(top, slot, *rule);
    }
    if (const auto built = frame_built_from(function.start, caller, code_)) {
      if (built->fp) caller.registers.set(kFramePointer, sp_.value + *built->fp);
      return built->link_slot == slot - sp_;
    }
    // It has called alloca, or jumped through a table.
    caller.registers.set(kFramePointer, slot.value - kSlotSize);
    caller.found = Found::scan;
    return rule != nullptr && Address{stack_.peek(slot - kSlotSize).value_or(0)} > slot;
  }

  std::optional<RawFrame> caller_in(AddressRange function, Address slot) {
    const std::string bytes = bytes_of(function);
    std::optional<RawFrame> found;
    for (const bool by_jumps : {false, true}) {
      for (InstructionSweep sweep(bytes); const auto call = sweep.next();) {
        const Address after = function.start + sweep.offset();
        if (call->effect != Instruction::Effect::call || call->amount == 0 ||
            !leads_to_leaf(after + call->amount, by_jumps)) {
          continue;
        }
        RawFrame caller = frame_at(after, sp_, std::nullopt, Found::instructions);
        if (!keeps_link_in(slot, function, caller)) continue;
        if (found && found->found != Found::scan) found->found = Found::function;
        if (!found) found = caller;
      }
      if (found) break;
    }
    if (found) stack_.word_at(slot);
    return found;
  }

  // The functions that an object or its table of methods points to.
  std::vector<AddressRange> methods_of(Address object) {
    constexpr uint64_t kMostMethods = 16;
    constexpr uint64_t kMostHeadWords = 3;  // as in Rust's tables
    std::vector<AddressRange> methods;
    const auto first = code_.pointer_at(object);
    if (!first) return methods;
    for (const Address table : {object, *first}) {
      for (uint64_t i = 0; i < kMostMethods; ++i) {
        const auto entry = code_.pointer_at(table + i * kSlotSize);
        const auto function =
            entry && code_.is_code(*entry) ? code_.function_at(*entry) : std::nullopt;
        if (function && function->start == *entry) methods.push_back(*function);
        if (!entry || (!function && i >= kMostHeadWords)) break;
      }
    }
    return methods;
  }

  // No call names such a function. Its own earlier calls have left addresses in it below the stack
  // pointer, and its callers may still have the pointer, or an object that has. Nothing unless just
  // one of those fits.
  std::optional<RawFrame> called_through_pointer(std::span<const Address> slots, bool of_objects) {
    constexpr uint64_t kAbove = 4096;
    constexpr size_t kMostSlots = 4;
    constexpr size_t kMostObjects = 48;
    if (slots.empty()) return std::nullopt;
    std::set<Address> objects;
    std::set<Address> tried;
    std::optional<RawFrame> found;
    for (Address at = sp_ - kRedZone; at < slots.front() + kAbove; at = at + kSlotSize) {
      const Address word{without_signature(stack_.peek(at).value_or(0))};
      std::vector<AddressRange> functions;
      if (code_.is_code(word)) {
        const auto function = code_.function_at(word);
        if (function && (at < sp_ || function->start == word)) functions = {*function};
      } else if (of_objects && at >= sp_ && word.value >= kPageSize &&
                 word.value % kSlotSize == 0 && objects.size() < kMostObjects &&
                 objects.insert(word).second) {
        functions = methods_of(word);
      }
      for (const AddressRange function : functions) {
        if (!tried.insert(function.start).second) continue;
        for (const Address slot : slots.first(std::min(slots.size(), kMostSlots))) {
          const auto caller = caller_in(function, slot);
          if (!caller) continue;
          if (found) return std::nullopt;
          found = caller;
          found->found = Found::scan;
          stack_.word_at(at);
          break;
        }
      }
    }
    return found;
  }

  const RawFrame& leaf_;
  const Address sp_;
  CodeMap& code_;
  StackReader& stack_;
};

}  // namespace

Step step_by_link(const RawFrame& frame, Address sp, CodeMap& code, StackReader& stack) {
  const auto link = frame.registers.get(kLinkRegister);
  if (!link) return CallerSearch(frame, sp, code, stack).run();
  return frame_at({*link}, sp, frame.registers.get(kFramePointer), Found::instructions);
}

}  // namespace hotstack
