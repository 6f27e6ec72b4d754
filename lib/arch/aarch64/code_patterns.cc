#include "arch/code_patterns.h"

#include <algorithm>
#include <array>

#include "arch/aarch64/encoding.h"
#include "arch/instruction.h"

namespace hotstack {
namespace {

using a64::Word;

// The constant that a `mov` puts into x8, which numbers system calls; else -1.
int call_number_set_by(Word word) {
  return word.is(0x7fe0001f, 0x52800008) ? static_cast<int>(word.field(5, 16)) : -1;
}

std::optional<Address> page_set_by(Word word, Address at) {
  if (!word.is(0x9f000000, 0x90000000)) return std::nullopt;  // adrp
  return at.page() + (word.signed_field(5, 19) * 4 + word.field(29, 2)) * kPageSize;
}

// That of a load or store which adds a scaled constant to its base.
std::optional<uint64_t> offset_of_access(Word word) {
  if (!word.is(0x3b000000, 0x39000000)) return std::nullopt;
  const bool wide_vector = word.field(26, 1) != 0 && word.field(23, 1) != 0;
  return uint64_t{word.field(10, 12)} << (wide_vector ? 4 : word.field(30, 2));
}

// One instruction puts a page's address into a register, and later ones add to that.
std::vector<Address> addresses_in(std::string_view code, Address start, bool only_words) {
  std::vector<Address> found;
  std::array<std::optional<Address>, 32> held;
  for (size_t at = 0; at + a64::kSize <= code.size(); at += a64::kSize) {
    const Word word = a64::word_in(code, at);
    const std::optional<Address> base = held.at(word.base());
    if (const auto page = page_set_by(word, start + at)) {
      held.at(word.target()) = page;
    } else if (const auto amount = word.addend(); amount && word.target() != kStackPointer) {
      held.at(word.target()) = base ? std::optional(*base + *amount) : base;
      if (base && !only_words) found.push_back(*base + *amount);
    } else if (const auto offset = offset_of_access(word)) {
      if (base && (!only_words || word.field(30, 2) == 3)) found.push_back(*base + *offset);
      const bool loads = word.field(26, 1) == 0 && word.field(22, 2) != 0;
      if (loads) held.at(word.target()).reset();
    } else if (word.is(0xffe0ffe0, 0xaa0003e0)) {  // mov
      held.at(word.target()) = held.at(word.field(16, 5));
    }
  }
  return found;
}

}  // namespace

std::optional<Call> call_before(Address address, CodeBytes& code) {
  if (address.value % a64::kSize != 0 || !code.is_code(address - 1)) return std::nullopt;
  const Instruction call = decode_instruction(code.bytes_at(address - a64::kSize, a64::kSize));
  if (call.effect != Instruction::Effect::call) return std::nullopt;
  if (call.amount == 0) return Call{};
  const Address target = address + call.amount;
  return code.is_code(target) ? std::optional(Call{target}) : std::nullopt;
}

bool follows_syscall(Address address, CodeBytes& code) {
  return a64::word_at(address - a64::kSize, code).bits == a64::kSupervisorCall;
}

int syscall_number_in(const Registers& registers, std::string_view /*stack*/,
                      std::string_view /*passed*/, CodeBytes& /*code*/) {
  constexpr unsigned kCallNumber = 8;
  return static_cast<int>(registers.get(kCallNumber).value_or(-1));
}

std::vector<Address> variables_in(std::string_view code, Address start) {
  return addresses_in(code, start, false);
}

std::vector<Address> word_variables_in(std::string_view code, Address start) {
  return addresses_in(code, start, true);
}

bool refers_to(std::string_view code, Address start, Address target) {
  return std::ranges::count(variables_in(code, start), target) > 0;
}

bool follows_thread_start(Address address, CodeBytes& code) {
  constexpr uint32_t kTakeFunction = 0xa8c103e1;  // ldp x1, x0, [sp], #16
  constexpr uint32_t kCallFunction = 0xd63f0020;  // blr x1
  return a64::word_at(address - a64::kSize, code).bits == kCallFunction &&
         a64::word_at(address - 2 * a64::kSize, code).bits == kTakeFunction;
}

bool calls_sigreturn(std::string_view bytes) {
  constexpr int kSigreturn = 139;
  return call_number_set_by(a64::word_in(bytes, 0)) == kSigreturn &&
         a64::word_in(bytes, a64::kSize).bits == a64::kSupervisorCall;
}

bool is_inside_sigreturn(Address address, CodeBytes& code) {
  return calls_sigreturn(code.bytes_at(address - a64::kSize, 2 * a64::kSize)) ||
         calls_sigreturn(code.bytes_at(address - 2 * a64::kSize, 2 * a64::kSize));
}

// A signature is in the bits above those of addresses. The processor knows how many these are, and
// no code lies above 48 bits unless a program asks for that.
uint64_t without_signature(uint64_t word) {
  static const uint64_t address_bits = [] {
    uint64_t bits = (uint64_t{1} << 48) - 1;
    // xpaclri, which a processor without signatures skips.
    __asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(bits) : : "x30");
    return bits;
  }();
  return word & address_bits;
}

// [bti c] adrp x16; ldr x17, [x16, #offset]; add x16; br x17
std::optional<Address> slot_of_stub(std::string_view code, Address start) {
  constexpr uint32_t kLandingPad = 0xd503245f;
  const size_t at = a64::word_in(code, 0).bits == kLandingPad ? a64::kSize : 0;
  const auto page = page_set_by(a64::word_in(code, at), start + at);
  const Word load = a64::word_in(code, at + a64::kSize);
  if (!page || !load.is(0xffc003ff, 0xf9400211)) return std::nullopt;
  return *page + load.field(10, 12) * kSlotSize;
}

}  // namespace hotstack
