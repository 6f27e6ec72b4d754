#include "unwind/guess/guesses.h"
#include "unwind/step.h"

namespace hotstack {

std::optional<Step> step_by_table(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const UnwindRule* rule = code.rule_at(frame.code.inside());
  if (rule == nullptr) return std::nullopt;
  if (rule->outermost) return StackEnd::root;

  Found found = Found::table;
  Registers registers = frame.registers;
  if (rule->needs_frame_pointer && !registers.get(kFramePointer)) {
    if (const auto located = search_frame_pointer(frame, *rule, code, stack)) {
      registers.set(kFramePointer, located->value.value);
      found = located->found;
    }
  }
  if constexpr (kHasLinkRegister) {
    const bool in_register = (rule->saved >> kLinkRegister & 1) == 0;
    if (in_register && !registers.get(kLinkRegister)) {
      const auto base = rule->cfa ? registers.get(rule->cfa->from) : std::nullopt;
      if (!base || frame.is_calling()) return StackEnd::no_unwind_info;
      return step_by_link(frame, Address{*base} + rule->cfa->bytes, code, stack);
    }
  }
  struct {
    std::optional<uint64_t> last;  // the return address is read last
    bool popped = false;
  } reads;
  std::optional<Registers> caller = rule->apply(registers, [&](Address slot) {
    // In an epilogue the table still points at slots that have been popped into their registers.
    const bool gone =
        slot < registers.sp() && registers.sp() - slot <= kRedZone && !stack.peek(slot);
    reads.popped |= gone;
    return reads.last = gone ? std::nullopt : stack.word_at(slot);
  });
  if (!caller && reads.last == 0) {
    // A call through a null pointer is interrupted at address 0.
    const auto interrupted =
        rule->signal_frame ? step_out_of_signal(frame, code, stack) : std::nullopt;
    return interrupted.value_or(StackEnd::root);
  }
  if (!caller) return stack.failed ? StackEnd::unreadable : StackEnd::no_unwind_info;

  const Address pc{without_signature(caller->pc().value)};
  // libdwfl's defaults for x86-64 preserve rax in place of rbx.
  caller->keep(rule->saved | uint64_t{1} << kStackPointer);
  if (!rule->signal_frame) caller->set(kLinkRegister, std::nullopt);
  caller->set(kProgramCounter, pc.value);
  for (unsigned number = 0; number < kRegisterCount; ++number) {
    const bool untouched =
        (rule->saved >> number & 1) == 0 || (reads.popped && !caller->get(number));
    if ((kCalleeSaved >> number & 1) != 0 && untouched) caller->set(number, registers.get(number));
  }
  return RawFrame{rule->signal_frame ? CodeAddress::at(pc) : CodeAddress::after_call(pc), *caller,
                  found};
}

}  // namespace hotstack
