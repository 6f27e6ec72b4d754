#include "unwind/x86_64.h"

#include <algorithm>

#include "elf/byte_reader.h"
#include "elf/plt_x86_64.h"

namespace hotstack {
namespace {

using std::literals::operator""sv;

template <class Integer>
Integer integer_at(std::string_view bytes, size_t at) {
  return ByteReader(bytes, at).read<Integer>();
}

uint8_t byte_at(std::string_view bytes, size_t at) { return integer_at<uint8_t>(bytes, at); }

// The length of the instruction `ff /operation` at the start of `bytes`, or 0 if it is another.
size_t indirect_length(std::string_view bytes, unsigned operation) {
  const uint8_t modrm = byte_at(bytes, 1);
  if (byte_at(bytes, 0) != 0xff || (modrm >> 3 & 7U) != operation) return 0;
  const unsigned mode = modrm >> 6;
  if (mode == 3) return 2;
  const bool indexed = (modrm & 7) == 4;
  const unsigned base = (indexed ? byte_at(bytes, 2) : modrm) & 7;
  const size_t displacement = mode == 1 ? 1 : (mode == 2 || base == 5 ? 4 : 0);
  return (indexed ? 3 : 2) + displacement;
}

constexpr unsigned kCallOperation = 2;
constexpr unsigned kJumpOperation = 4;

}  // namespace

std::optional<Call> call_before(Address address, CodeMap& code) {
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
    if (indirect_length(tail, kCallOperation) == length) return Call{};
  }
  return std::nullopt;
}

bool follows_syscall(Address address, CodeMap& code) {
  return code.bytes_at(address - 2, 2) == "\x0f\x05";
}

bool follows_thread_start(Address address, CodeMap& code) {
  return code.bytes_at(address - 6, 6) == "\x31\xed\x5f\x41\xff\xd1";  // clear rbp; pop; call *r9
}

bool calls_sigreturn(std::string_view bytes) {
  // mov $15 into rax or eax; syscall
  return bytes.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
         bytes.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv);
}

size_t last_stack_allocation(std::string_view bytes) {
  // sub $n,%rsp in its two sizes. npos + 1 is 0.
  return std::max(bytes.rfind("\x48\x83\xec") + 1, bytes.rfind("\x48\x81\xec") + 1) - 1;
}

bool entry_code_reaches(std::string_view bytes) {
  // hlt, or ret, before padding.
  for (const auto end : {"\xf4\x66"sv, "\xf4\x0f"sv, "\xc3\x66"sv, "\xc3\x0f"sv}) {
    if (bytes.find(end) != std::string_view::npos) return false;
  }
  return true;
}

uint64_t size_of_locals(std::string_view function) {
  constexpr size_t kPrologueSize = 96;                  // compilers move other instructions into it
  const size_t set_up = function.find("\x48\x89\xe5");  // mov %rsp,%rbp
  if (set_up == std::string_view::npos) return 0;
  const std::string_view rest = function.substr(set_up + 3, kPrologueSize);
  for (size_t at = 0; at < rest.size(); ++at) {
    const std::string_view here = rest.substr(at);
    if (here.starts_with("\x48\x83\xec")) return byte_at(here, 3);               // sub $n,%rsp
    if (here.starts_with("\x48\x81\xec")) return integer_at<uint32_t>(here, 3);  // sub $n,%rsp
    if (here.starts_with("\x48\x83\xc4\x80")) return 128;                        // add $-128,%rsp
  }
  return 0;
}

bool has_variable_frame(std::string_view function) {
  int fixed_steps = 0;
  for (size_t at = 0; at + 2 < function.size(); ++at) {
    if ((byte_at(function, at) & 0xfb) != 0x48) continue;
    const uint8_t operation = byte_at(function, at + 1);
    const uint8_t modrm = byte_at(function, at + 2);
    const bool with_constant = operation == 0x81 || operation == 0x83;
    if (with_constant && modrm == 0xec) ++fixed_steps;  // sub $n,%rsp
    if (with_constant && modrm == 0xe4) return true;    // and $n,%rsp
    // sub or mov from a register to %rsp
    if ((operation == 0x29 || operation == 0x89) && (modrm & 0xc7) == 0xc4) return true;
  }
  return fixed_steps > 1 || function.find("\x48\x89\xe5") == std::string_view::npos;
}

bool pops_arguments(std::string_view after_call) {
  if (after_call.find("\x48\x83\xc4") != std::string_view::npos) return true;  // add $n,%rsp
  // A pop into a register that the caller does not expect back is no part of an epilogue.
  const bool extended = after_call.starts_with('\x41');
  const std::string_view scratch = extended ? "\x58\x59\x5a\x5b" : "\x58\x59\x5a\x5e\x5f";
  return scratch.find(static_cast<char>(byte_at(after_call, extended ? 1 : 0))) != scratch.npos;
}

Jumps jumps_in(std::string_view function, Address start) {
  Jumps jumps;
  for (size_t at = 0; at + 1 < function.size(); ++at) {
    const uint8_t first = byte_at(function, at);
    if (first == 0xeb) {
      jumps.targets.push_back(start + at + 2 + integer_at<int8_t>(function, at + 1));
    } else if (first == 0xe9) {
      jumps.targets.push_back(start + at + 5 + integer_at<int32_t>(function, at + 1));
    } else if (first == 0x0f && byte_at(function, at + 1) >> 4 == 8) {
      jumps.targets.push_back(start + at + 6 + integer_at<int32_t>(function, at + 2));
    } else if (indirect_length(function.substr(at), kJumpOperation) > 0) {
      jumps.indirect = true;
    }
  }
  return jumps;
}

bool is_jump_stub(std::string_view bytes) { return stub_slot_distance(bytes).has_value(); }

}  // namespace hotstack
