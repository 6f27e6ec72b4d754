#include "runtimes/hotspot/machine.h"

#include <array>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"
#include "arch/instruction.h"

namespace hotstack::hotspot {
namespace {

using Effect = Instruction::Effect;

// By how much the instruction lowers the stack pointer.
int64_t growth_by(const Instruction& instruction) {
  constexpr auto kWord = static_cast<int64_t>(kWordSize);
  const Effect effect = instruction.effect;
  if (effect == Effect::push || effect == Effect::push_fp) return kWord;
  if (effect == Effect::pop || effect == Effect::pop_fp) return -kWord;
  return effect == Effect::add_to_sp ? -instruction.amount : 0;
}

// The register of `pop REGISTER` or `mov rsp, REGISTER`, which their last three bits name.
unsigned last_register(std::string_view instruction) {
  const unsigned low = instruction.back() & 7;
  const bool extended = instruction.size() > 1 && (instruction.front() & 0xf1) == 0x41;
  return kDwarfNumbers.at(extended ? 8 + low : low);
}

bool moves_register_to_sp(std::string_view instruction) {
  return instruction.size() == 3 && instruction[1] == '\x8b' && (instruction[2] & 0xf8) == 0xe0;
}

// The sequence is `leave`, `pop` of the return address and `mov rsp` of the caller's stack pointer.
// `code` follows the first of them, and `done` bytes of it have run.
std::optional<InterpreterExit> exit_after_leave(std::string_view code, size_t done) {
  constexpr size_t kLongestSequence = 24;
  std::optional<size_t> popped;  // where each of the two ends
  std::optional<size_t> moved;
  InterpreterExit exit;
  bool reached = false;
  for (size_t at = 0; !moved || !reached;) {
    reached = reached || at == done;
    if (moved ? reached : at > kLongestSequence) break;
    const Instruction instruction = decode_instruction(slice(code, at));
    const std::string_view bytes = slice(code, at, instruction.size);
    const Effect effect = instruction.effect;
    if (effect == Effect::stop || effect == Effect::ret || effect == Effect::jump_indirect) break;
    at += instruction.size;
    if (moved) {
      exit.pushed += growth_by(instruction);
    } else if (effect == Effect::pop && !popped) {
      popped = at;
      if (done >= at) exit.pc_register = last_register(bytes);
    } else if (effect == Effect::lose_sp && popped) {
      // The byte of `leave` also occurs inside other instructions.
      if (!moves_register_to_sp(bytes)) break;
      moved = at;
      if (done < at) exit.sp_register = last_register(bytes);
    }
  }
  return moved && reached ? std::optional(exit) : std::nullopt;
}

}  // namespace

// A prologue is `push rbp` and `sub rsp`, or else `sub rsp` and a `mov` that saves rbp.
std::optional<PartialFrame> frame_in_prologue(std::string_view code, uint64_t done,
                                              uint64_t frame_size) {
  PartialFrame frame;
  bool pushed = false;
  for (uint64_t at = 0; at <= done;) {
    const bool allocated = frame.size >= frame_size;
    if (allocated && pushed) break;
    if (at == done) {
      if (pushed) frame.fp_slot = frame.size - 2 * kWordSize;
      return frame;
    }
    const Instruction instruction = decode_instruction(slice(code, at));
    // When the JVM gives a method up, it writes a jump over its first instruction.
    if (allocated || instruction.size == 0 || (at == 0 && instruction.effect == Effect::jump))
      break;
    pushed = pushed || instruction.effect == Effect::push_fp;
    frame.size += growth_by(instruction);
    at += instruction.size;
  }
  return std::nullopt;
}

Outlook look_ahead(Address pc, AddressRange method, const CodeReader& read) {
  constexpr size_t kLongestPath = 128;
  Outlook outlook;
  PartialFrame frame;
  InstructionWindow window(read);
  while (outlook.path.size() < kLongestPath) {
    outlook.path.push_back(pc);
    const Instruction instruction = window.at(pc);
    const Effect effect = instruction.effect;
    pc = pc + instruction.size + (effect == Effect::jump ? instruction.amount : 0);
    if (effect == Effect::ret || (effect == Effect::jump && !method.contains(pc))) {
      outlook.exit = frame;
      break;
    }
    if (effect == Effect::call) outlook.path.push_back(pc);
    if (effect == Effect::pop_fp) frame.fp_slot = frame.size - kWordSize;
    frame.size -= growth_by(instruction);
    const auto released = static_cast<int64_t>(frame.size - kWordSize);
    if (released > static_cast<int64_t>(outlook.pushed)) outlook.pushed = released;
    if (growth_by(instruction) == 0 && effect != Effect::none && effect != Effect::padding &&
        effect != Effect::jump && effect != Effect::branch) {
      break;
    }
  }
  if (outlook.exit || frame.fp_slot) outlook.pushed = 0;
  return outlook;
}

FrameSetUp interpreter_frame_set_up(std::string_view codelet) {
  constexpr std::string_view kSetUp = "\x50\x55\x48\x8b\xec";  // push rax; push rbp; mov rbp, rsp
  const size_t at = codelet.find(kSetUp);
  return at != codelet.npos ? FrameSetUp{at + 1, at + kSetUp.size()} : FrameSetUp{};
}

std::optional<InterpreterExit> interpreter_exit(std::string_view codelet, size_t offset) {
  constexpr size_t kLongestExit = 160;
  constexpr char kLeave = '\xc9';
  if (offset > codelet.size()) return std::nullopt;
  for (size_t after = offset; after > 0 && offset - after < kLongestExit; --after) {
    if (codelet[after - 1] != kLeave) continue;
    if (const auto exit = exit_after_leave(codelet.substr(after), offset - after)) return exit;
  }
  return std::nullopt;
}

}  // namespace hotstack::hotspot
