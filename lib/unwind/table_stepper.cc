#include "unwind/frame_pointer_search.h"
#include "unwind/step.h"
#include "unwind/x86_64.h"

namespace hotstack {
namespace {

class CursorAccess final : public FrameAccess {
 public:
  CursorAccess(const Registers& known, StackReader& stack) : registers(known), stack_(stack) {}

  std::optional<uint64_t> register_value(unsigned number) override {
    const auto value = registers.get(number);
    if (!value && number == kFramePointer) lacked_frame_pointer = true;
    return value;
  }
  std::optional<uint64_t> word_at(uint64_t address) override { return stack_.word_at({address}); }

  Registers registers;
  bool lacked_frame_pointer = false;

 private:
  StackReader& stack_;
};

}  // namespace

std::optional<Step> step_by_table(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  const UnwindRule* rule = code.rule_at(frame.code.inside());
  if (rule == nullptr) return std::nullopt;
  if (rule->outermost) return StackEnd::root;

  Found found = Found::table;
  CursorAccess access(frame.registers, stack);
  std::optional<uint64_t> cfa = rule->cfa.compute(access);
  if (!cfa && access.lacked_frame_pointer) {
    if (const auto located = search_frame_pointer(frame, *rule, code, stack)) {
      access.registers.set(kFramePointer, located->value.value);
      found = located->found;
      cfa = rule->cfa.compute(access);
    }
  }
  const auto return_address = cfa ? rule->return_address.fetch(access, *cfa) : std::nullopt;
  if (!return_address) return stack.failed ? StackEnd::unreadable : StackEnd::no_unwind_info;

  RawFrame caller{rule->signal_frame ? CodeAddress::at({*return_address})
                                     : CodeAddress::after_call({*return_address}),
                  access.registers, found};
  caller.registers.keep(kCalleeSaved);
  caller.registers.set(kStackPointer, cfa);
  for (const UnwindRule::Saved& saved : rule->saved) {
    // In an epilogue the table still points at slots that have been popped into their registers.
    const auto offset = saved.location.as_cfa_plus();
    const Address slot{*cfa + offset.value_or(0)};
    if (offset && slot < frame.registers.sp() && !stack.peek(slot)) continue;
    const auto value = saved.location.fetch(access, *cfa);
    if (value || saved.number != kStackPointer) caller.registers.set(saved.number, value);
  }
  caller.registers.set(kProgramCounter, return_address);
  return caller;
}

}  // namespace hotstack
