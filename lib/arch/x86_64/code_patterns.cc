#include "arch/code_patterns.h"

#include <algorithm>

#include "arch/byte_reader.h"
#include "arch/instruction.h"
#include "arch/x86_64/frame_patterns.h"

namespace hotstack {
namespace {

using std::literals::operator""sv;
using Effect = Instruction::Effect;

template <class Integer>
Integer integer_at(std::string_view bytes, size_t at) {
  return ByteReader(bytes, at).read<Integer>();
}

uint8_t byte_at(std::string_view bytes, size_t at) { return integer_at<uint8_t>(bytes, at); }

bool sets_up_frame(const Instruction& instruction) {
  return instruction.effect == Effect::fp_from_sp && instruction.amount == 0;
}

bool makes_room(const Instruction& instruction) {
  return instruction.effect == Effect::add_to_sp && instruction.amount < 0;
}

}  // namespace

std::optional<Call> call_before(Address address, CodeBytes& code) {
  constexpr size_t kLongest = 7;
  if (!code.is_code(address - 1)) return std::nullopt;
  const std::string bytes = code.bytes_at(address - kLongest, kLongest);
  if (bytes.size() != kLongest) return std::nullopt;
  if (byte_at(bytes, 2) == 0xe8) {
    const Address target = address + integer_at<int32_t>(bytes, 3);
    if (code.is_code(target)) return Call{target};
  }
  for (size_t length = 2; length <= kLongest; ++length) {
    const std::string_view tail = std::string_view(bytes).substr(kLongest - length);
    if (byte_at(tail, 0) != 0xff) continue;
    const Instruction call = decode_instruction(tail);
    if (call.effect == Effect::call && call.size == length) return Call{};
  }
  return std::nullopt;
}

bool follows_syscall(Address address, CodeBytes& code) {
  return code.bytes_at(address - 2, 2) == "\x0f\x05";
}

// The call has overwritten its number, so the instruction before it must tell where that came from.
int syscall_number_in(const Registers& registers, std::string_view stack, std::string_view passed,
                      CodeBytes& code) {
  const std::string bytes = code.bytes_at(registers.pc() - 7, 7);
  if (bytes.starts_with("\x48\x8b\x44\x24"))  // load rax from the stack
    return value_in<int>(stack, byte_at(bytes, 4)).value_or(-1);
  // From 2.41, all calls of glibc that can be cancelled are made here, by their seventh argument.
  if (bytes == "\x4c\x89\x5c\x24\x08\x0f\x05") return value_in<int>(passed).value_or(-1);
  if (bytes.ends_with("\x31\xc0\x0f\x05")) return 0;  // clear eax
  const bool moves = bytes.starts_with('\xb8') && bytes.ends_with("\0\0\x0f\x05"sv);
  return moves ? integer_at<int32_t>(bytes, 1) : -1;
}

// `mov` and `lea` of 64 bits, relative to the instruction's end.
std::vector<Address> variables_in(std::string_view code, Address start) {
  constexpr size_t kSize = 7;
  std::vector<Address> found;
  for (size_t at = 0; at + kSize <= code.size(); ++at) {
    const auto byte = [&](size_t i) { return byte_at(code, at + i); };
    if ((byte(0) & 0xfb) != 0x48 || (byte(1) != 0x8b && byte(1) != 0x8d) || (byte(2) & 0xc7) != 5)
      continue;
    found.push_back(start + at + kSize + integer_at<int32_t>(code, at + 3));
  }
  return found;
}

std::vector<Address> word_variables_in(std::string_view code, Address start) {
  return variables_in(code, start);
}

// A distance counts from the end of its instruction, where an operand of 1 or 4 bytes may follow.
bool refers_to(std::string_view code, Address start, Address target) {
  constexpr uint8_t kAddressing = 0xc7;
  constexpr uint8_t kByDistance = 0x05;
  for (size_t at = 1; at + 4 <= code.size(); ++at) {
    const auto number = integer_at<int32_t>(code, at);
    const uint64_t operand = target - (start + at + 4 + number);
    const bool by_distance = (byte_at(code, at - 1) & kAddressing) == kByDistance;
    if (by_distance && (operand == 0 || operand == 1 || operand == 4)) return true;
    if (static_cast<uint64_t>(number) == target.value) return true;
  }
  return false;
}

bool follows_thread_start(Address address, CodeBytes& code) {
  return code.bytes_at(address - 6, 6) == "\x31\xed\x5f\x41\xff\xd1";  // clear rbp; pop; call *r9
}

bool calls_sigreturn(std::string_view bytes) {
  // mov $15 into rax or eax; syscall
  return bytes.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
         bytes.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv);
}

bool is_inside_sigreturn(Address address, CodeBytes& code) {
  return std::ranges::any_of(std::array{5, 7, 9}, [&](int back) {
    return calls_sigreturn(code.bytes_at(address - back, std::min(back + 2, 9)));
  });
}

size_t last_stack_allocation(std::string_view bytes) {
  // sub $n,%rsp in its two sizes. npos + 1 is 0.
  return std::max(bytes.rfind("\x48\x83\xec") + 1, bytes.rfind("\x48\x81\xec") + 1) - 1;
}

uint64_t size_of_locals(std::string_view function) {
  constexpr size_t kPrologueSize = 96;  // compilers move other instructions into it
  std::optional<size_t> set_up;
  for (InstructionSweep sweep(function); const auto instruction = sweep.next();) {
    if (!set_up && sets_up_frame(*instruction)) set_up = sweep.offset();
    if (set_up && makes_room(*instruction)) return -instruction->amount;
    if (set_up && sweep.offset() - *set_up >= kPrologueSize) break;
  }
  return 0;
}

bool sizes_frame_as_it_runs(std::string_view function) {
  for (InstructionSweep sweep(function); const auto instruction = sweep.next();) {
    const Effect effect = instruction->effect;
    if (effect == Effect::mask_sp || effect == Effect::lose_sp) return true;
    // A compiler that knows the frame's size has no need of this.
    if (effect == Effect::sp_from_fp && instruction->amount == 0) return true;
  }
  return false;
}

bool has_variable_frame(std::string_view function) {
  int fixed_steps = 0;
  bool set_up = false;
  for (InstructionSweep sweep(function); const auto instruction = sweep.next();) {
    if (makes_room(*instruction)) ++fixed_steps;
    set_up = set_up || sets_up_frame(*instruction);
  }
  return fixed_steps > 1 || !set_up || sizes_frame_as_it_runs(function);
}

uint64_t size_of_alignment(std::string_view function) {
  for (InstructionSweep sweep(function); const auto instruction = sweep.next();) {
    if (instruction->effect == Effect::lose_sp) break;
    if (instruction->effect == Effect::mask_sp) return ~static_cast<uint64_t>(instruction->amount);
  }
  return 0;
}

bool pops_arguments(std::string_view after_call) {
  if (after_call.find("\x48\x83\xc4") != std::string_view::npos) return true;  // add $n,%rsp
  // The result may be moved out of the way first.
  if (const Instruction first = decode_instruction(after_call); first.effect == Effect::none) {
    after_call = slice(after_call, first.size);
  }
  // A pop into a register that the caller does not expect back is no part of an epilogue.
  const bool extended = after_call.starts_with('\x41');
  const std::string_view scratch = extended ? "\x58\x59\x5a\x5b" : "\x58\x59\x5a\x5e\x5f";
  return scratch.find(static_cast<char>(byte_at(after_call, extended ? 1 : 0))) != scratch.npos;
}

uint64_t without_signature(uint64_t word) { return word; }

// [endbr64] [bnd] jmp *slot(%rip)
std::optional<Address> slot_of_stub(std::string_view code, Address start) {
  constexpr int64_t kJumpSize = 6;
  std::string_view jump = code;
  if (jump.starts_with("\xf3\x0f\x1e\xfa")) jump.remove_prefix(4);
  if (jump.starts_with('\xf2')) jump.remove_prefix(1);
  if (!jump.starts_with("\xff\x25")) return std::nullopt;
  return start + (jump.data() - code.data()) + kJumpSize + ByteReader(jump, 2).read<int32_t>();
}

}  // namespace hotstack
