#include "runtimes/node/machine.h"

#include <array>
#include <unordered_set>

#include "arch/instruction_window.h"
#include "os/parse.h"
#include "unwind/return_slot.h"

namespace hotstack::nodejs {
namespace {

using Effect = Instruction::Effect;

// Where the return address of code without a frame may be, from the stack pointer.
using ReturnSlots = std::array<std::optional<int64_t>, 2>;

// Tells whether code is inside its frame, by reading on to where it builds or leaves one.
class FrameProbe {
 public:
  FrameProbe(CodeMap& code, Address pc) : code_(code), paths_{{.pc = pc}} {}

  // Nothing if it has a frame.
  std::optional<ReturnSlots> run(bool makes_tail_calls) {
    constexpr size_t kMostInstructions = 400;
    bool calls = false;
    std::optional<ReturnSlots> at_tail_call;
    while (!paths_.empty()) {
      Path path = paths_.back();
      paths_.pop_back();
      if (!seen_.insert(path.pc.value).second) continue;
      if (seen_.size() > kMostInstructions) return std::nullopt;
      const Instruction instruction = window_.at(path.pc);
      switch (instruction.effect) {
        case Effect::leave:
        case Effect::pop_fp:
        case Effect::sp_from_fp:
          return std::nullopt;
        case Effect::fp_from_sp:
          path.move(kWord);
          [[fallthrough]];
        case Effect::ret:
          return ReturnSlots{path.sp, path.first_pop};
        case Effect::jump_indirect:
          at_tail_call = ReturnSlots{path.sp, path.first_pop};
          break;
        case Effect::call:
          calls = true;
          break;
        case Effect::stop:
          break;
        default:
          go_on(path, instruction);
      }
    }
    return makes_tail_calls && !calls ? at_tail_call : std::nullopt;
  }

 private:
  static constexpr auto kWord = static_cast<int64_t>(kSlotSize);

  struct Path {
    Address pc;
    std::optional<int64_t> sp = 0;
    std::optional<int64_t> first_pop;  // code that moves arguments takes the return address off

    void move(int64_t bytes) {
      if (sp) *sp += bytes;
    }
  };

  void go_on(Path path, const Instruction& instruction) {
    const Effect effect = instruction.effect;
    path.pc = path.pc + instruction.size;
    if (effect == Effect::pop && !path.first_pop && path.sp >= 0) path.first_pop = path.sp;
    if (effect == Effect::pop) path.move(kWord);
    if (effect == Effect::push || effect == Effect::push_fp) path.move(-kWord);
    if (effect == Effect::add_to_sp) path.move(instruction.amount);
    if (effect == Effect::mask_sp || effect == Effect::lose_sp) path.sp.reset();
    if (effect == Effect::jump || effect == Effect::branch) {
      paths_.push_back({path.pc + instruction.amount, path.sp, path.first_pop});
    }
    if (effect != Effect::jump) paths_.push_back(path);
  }

  CodeMap& code_;
  std::vector<Path> paths_;
  std::unordered_set<uint64_t> seen_;
  InstructionWindow window_{[this](Address at, size_t size) { return code_.bytes_at(at, size); }};
};

// The displacement of `mov displacement(%base), %rax` at the start of `code`, which loses that.
std::optional<uint64_t> take_load(std::string_view& code, uint8_t base) {
  ByteReader reader(code);
  if (reader.take(2) != "\x48\x8b") return std::nullopt;
  const uint8_t form = reader.u8();
  if (form != (0x40 | base) && form != (0x80 | base)) return std::nullopt;
  const uint64_t displacement = form < 0x80 ? reader.u8() : reader.u32();
  code = reader.rest();
  return displacement;
}

}  // namespace

std::optional<Step> step_out_of_v8(const RawFrame& frame, bool is_builtin, CodeMap& code,
                                   StackReader& stack) {
  const Address sp = frame.registers.sp();
  const Address pc = frame.code.value();
  const auto fp = frame.registers.get(kFramePointer);
  // A jump through a register is a tail call in a builtin, and elsewhere mostly a switch.
  const auto slots = frame.code.is_return() ? std::nullopt : FrameProbe(code, pc).run(is_builtin);
  Found found = slots ? Found::instructions : Found::frame_pointer;
  for (const std::optional<int64_t> offset : slots.value_or(ReturnSlots{})) {
    if (offset < 0 || !is_return_address(stack.peek(sp + *offset), code)) continue;
    if (fp != (sp + *offset - kSlotSize).value) return caller_at(sp + *offset, fp, found, stack);
    found = Found::frame_pointer;  // it leaves its frame in an unusual way
    break;
  }
  if (!fp || Address{*fp} < sp || Address{*fp} - sp > kLargestSearchedFrame) return std::nullopt;
  const Address slot = Address{*fp} + kSlotSize;
  const auto saved = stack.word_at({*fp});
  const auto word = stack.word_at(slot);
  if (!saved || !word) return StackEnd::unreadable;
  return caller_at(slot, saved, found, stack);
}

// Isolate::AutomaticallyRestoreInitialHeapLimit passes its heap on to a function of that name,
// which begins by loading the limit.
std::optional<HeapFields> find_heap_fields(const TargetMemory& memory, MappedModule& module) {
  constexpr std::string_view kEndbr = "\xf3\x0f\x1e\xfa";
  const auto outer = module.symbol("_ZN2v87Isolate36AutomaticallyRestoreInitialHeapLimitEd");
  if (!outer) return std::nullopt;
  const std::string outer_bytes = memory.bytes(outer->start, 32);
  std::string_view code = outer_bytes;
  remove_prefix(code, kEndbr);
  ByteReader reader(code);
  if (reader.take(3) != "\x48\x81\xc7") return std::nullopt;  // add $heap, %rdi
  HeapFields fields{.heap = reader.u32()};

  const Instruction jump = decode_instruction(reader.rest());
  Address inner =
      outer->start + (outer_bytes.size() - reader.rest().size()) + jump.size + jump.amount;
  if (const auto named =
          module.symbol("_ZN2v88internal4Heap36AutomaticallyRestoreInitialHeapLimitEd")) {
    inner = named->start;
  } else if (jump.effect != Effect::jump) {
    return fields;
  }
  const std::string inner_bytes = memory.bytes(inner, 32);
  code = inner_bytes;
  remove_prefix(code, kEndbr);
  const auto first = take_load(code, 7);
  remove_prefix(code, "\x66\x0f\x28\xc8");  // movapd %xmm0, %xmm1
  const auto second = take_load(code, 0);
  if (first) fields.limit.push_back(*first);
  if (first && second) fields.limit.push_back(*second);
  return fields;
}

}  // namespace hotstack::nodejs
