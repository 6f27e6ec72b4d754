#include "unwind/unwind.h"

#include <array>

#include "arch/code_patterns.h"
#include "arch/kernel_interface.h"
#include "unwind/return_slot.h"
#include "unwind/step.h"

namespace hotstack {
namespace {

// In the order of their certainty.
constexpr auto kSteppers =
    std::to_array<Stepper>({step_by_table, step_out_of_signal, step_at_start, step_by_guess});

// Stacks grow down, so a caller's frame lies higher, except where the thread changed stacks.
constexpr int kMostStackChanges = 8;

RawFrame innermost(const Snapshot& snapshot, CodeMap& code) {
  const Address pc = snapshot.registers.pc();
  const bool in_kernel = !snapshot.call.syscall.empty() || !snapshot.kernel_addresses.empty();
  // No table or symbol covers what follows the last instruction of a signal's return.
  const bool in_call = (in_kernel || code.rule_at(pc) == nullptr) && follows_syscall(pc, code);
  return {in_call ? CodeAddress::after_call(pc) : CodeAddress::at(pc), snapshot.registers};
}

// A new thread begins after its creator's system call, on a stack that is still empty.
bool is_newborn(const Snapshot& snapshot) {
  return snapshot.call.syscall.starts_with("clone") && snapshot.registers.get(kCallResult) == 0;
}

// Signal handlers and makecontext return to the start of a function that never called them.
bool is_planted(CodeAddress address, CodeMap& code) {
  if (!address.is_return()) return false;
  if (const UnwindRule* rule = code.rule_at(address.inside())) return rule->signal_frame;
  if (is_signal_return(address.value(), code)) return true;
  if (call_before(address.value(), code)) return false;
  const auto function = code.function_at(address.value());
  return function && function->start == address.value();
}

StackEnd follow(RawFrame frame, CodeMap& code, StackReader& stack, size_t max_depth,
                const FirstStepper& first, std::vector<RawFrame>& frames) {
  for (int stack_changes = 0;;) {
    if (!code.is_code(frame.code.inside())) return StackEnd::unknown_code;
    if (frames.size() >= max_depth) return StackEnd::max_depth;
    const std::optional<Step> by_runtime = first ? first(frame, code, stack) : std::nullopt;
    const bool is_runtimes = by_runtime && code.is_generated(frame.code.inside());
    const bool planted =
        frame.found != Found::registers && !is_runtimes && is_planted(frame.code, code);
    frames.push_back(frame);
    if (planted) frames.back().code = CodeAddress::at(frame.code.value());
    if (planted && code.rule_at(frame.code.inside()) == nullptr &&
        !is_signal_return(frame.code.value(), code)) {
      return StackEnd::root;
    }

    Step next = by_runtime ? *by_runtime : step_natively(frame, code, stack);
    if (const auto* end = std::get_if<StackEnd>(&next)) return *end;
    auto& caller = std::get<RawFrame>(next);
    // A call through a null pointer faults before anything else has run.
    if (!caller.code.is_return() && caller.code.value() < Address{kPageSize}) {
      const Address back =
          return_address_on_entry(caller.registers, stack.word_at(caller.registers.sp()));
      if (!is_return_address(back.value, code)) return StackEnd::unknown_code;
      caller.registers = before_call(caller.registers, back);
      caller.code = CodeAddress::at(caller.registers.pc());
    }
    if (caller.code.value() == Address{}) return StackEnd::root;
    if (caller.registers.sp() <= frame.registers.sp() &&
        (caller.code == frame.code || ++stack_changes > kMostStackChanges)) {
      return StackEnd::damaged;
    }
    frame = caller;
  }
}

}  // namespace

Step step_natively(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  for (const Stepper stepper : kSteppers) {
    if (auto result = stepper(frame, code, stack)) return *result;
  }
  return StackEnd::no_unwind_info;
}

Unwound unwind(const Snapshot& snapshot, CodeMap& code, size_t max_depth,
               const FirstStepper& first) {
  if (!snapshot.has_registers()) return {.end = snapshot.lack};
  Unwound result;
  StackReader stack(snapshot.memory);
  result.end = follow(innermost(snapshot, code), code, stack, max_depth, first, result.frames);
  if (result.end == StackEnd::no_unwind_info && result.frames.size() == 1 && is_newborn(snapshot)) {
    result.end = StackEnd::root;
  }
  if (result.end == StackEnd::unreadable) result.end = snapshot.lack;
  if (!is_complete(result.end) && result.end != StackEnd::max_depth) result.missing = stack.missing;
  result.read = std::move(stack.read);
  return result;
}

}  // namespace hotstack
