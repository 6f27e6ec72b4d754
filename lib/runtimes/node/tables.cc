#include "runtimes/node/tables.h"

#include <array>
#include <string>

#include "arch/byte_reader.h"

namespace hotstack::nodejs {
namespace {

// In two's complement.
uint64_t read_zigzag(ByteReader& reader) {
  const uint64_t bits = reader.uleb();
  return bits >> 1 ^ (0 - (bits & 1));
}

uint32_t read_sized(ByteReader& reader, size_t size) {
  uint32_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(size, 4); ++i) value |= uint32_t{reader.u8()} << 8 * i;
  return value;
}

struct Operation {
  uint8_t code = 0;
  std::array<uint64_t, 2> operands{};  // the first two
};

// How many each code has, as in V8's `TranslationOpcodeOperandCount::counts`. The last repeats
// that many operations of an earlier translation, and so does any higher code, by its excess.
constexpr std::string_view kOperandCounts = "643321343331003311101111111111111111101111121";
constexpr size_t kMostOperations = 1 << 13;

bool is_beginning(uint8_t code) { return code == 14 || code == 15; }
bool is_interpreted_frame(uint8_t code) { return code < 2; }

// With the sign in its lowest bit.
int32_t signed_operand(uint64_t bits) {
  const auto size = static_cast<int32_t>(bits >> 1 & INT32_MAX);
  return (bits & 1) != 0 ? -size : size;
}

std::vector<Operation> read_operations(std::string_view bytes,
                                       const std::vector<Operation>& basis) {
  std::vector<Operation> operations;
  for (ByteReader reader(bytes); !reader.empty();) {
    Operation operation{reader.u8()};
    if (is_beginning(operation.code) && !operations.empty()) break;
    const bool is_short = operation.code >= kOperandCounts.size();
    for (int i = 0; !is_short && i < kOperandCounts[operation.code] - '0'; ++i) {
      const uint64_t operand = reader.uleb();
      if (i < 2) operation.operands[i] = operand;
    }
    if (!reader.ok() || operations.size() >= kMostOperations) return {};
    if (operation.code < kOperandCounts.size() - 1) {
      operations.push_back(operation);
      continue;
    }
    const uint64_t count =
        is_short ? operation.code - kOperandCounts.size() : operation.operands[0];
    if (count > basis.size() || operations.size() + count > basis.size()) return {};
    for (uint64_t i = 0; i < count; ++i) operations.push_back(basis[operations.size()]);
  }
  return operations;
}

}  // namespace

std::vector<InterpretedCall> decode_translation(std::string_view translations, size_t start) {
  ByteReader head(translations, start);
  if (!is_beginning(head.u8())) return {};
  const uint64_t back = head.uleb();
  const auto basis = read_operations(back == 0 ? "" : slice(translations, start - back), {});
  std::vector<InterpretedCall> calls;
  for (const Operation& operation : read_operations(slice(translations, start), basis)) {
    if (!is_interpreted_frame(operation.code)) continue;
    calls.push_back({signed_operand(operation.operands[0]), signed_operand(operation.operands[1])});
  }
  return calls;
}

Position unpack_position(uint64_t packed) {
  if ((packed & 1) != 0) return {};  // in V8's own source
  return {.character = static_cast<int32_t>(packed >> 1 & 0x3fffffff) - 1,
          .inlining = static_cast<int32_t>(packed >> 31 & 0xffff) - 1};
}

Steps<Position> decode_positions(std::string_view table, int version) {
  Steps<Position> steps;
  int64_t offset = -1;
  uint64_t position = 0;
  for (ByteReader reader(table); !reader.empty();) {
    // The low bits tell whether it is a statement, and later whether a debugger may stop there.
    offset += static_cast<uint32_t>(reader.uleb() >> (version >= 1401 ? 2 : 1));
    position += read_zigzag(reader);
    if (!reader.ok()) return {};
    steps.emplace_back(offset, unpack_position(position));
  }
  return steps;
}

Steps<int32_t> decode_baseline(std::string_view table, std::string_view bytecode,
                               std::string_view sizes) {
  const size_t count = sizes.size() / 3;
  Steps<int32_t> steps{{0, -1}};
  ByteReader lengths(table);
  int64_t offset = static_cast<uint32_t>(lengths.uleb());
  size_t at = 0;
  while (at < bytecode.size() && !lengths.empty()) {
    steps.emplace_back(offset, static_cast<int32_t>(at));
    offset += static_cast<uint32_t>(lengths.uleb());
    // Bytecodes 0 and 1 are prefixes, which widen the operands of the next.
    const auto first = static_cast<uint8_t>(bytecode[at]);
    const size_t scale = first < 2 ? first + 1 : 0;
    if (scale > 0) ++at;
    const size_t code = value_in<uint8_t>(bytecode, at).value_or(UINT8_MAX);
    if (code >= count) return {};
    at += static_cast<uint8_t>(sizes[scale * count + code]);
  }
  return at == bytecode.size() ? steps : Steps<int32_t>();
}

// The records are written backward. An exit has four in a row, of successive modes whose numbers
// vary between versions: each has its mode, a distance in the code, and a value.
std::map<uint32_t, Position> decode_exits(std::string_view relocations) {
  constexpr std::array<size_t, 4> kValueSizes = {4, 4, 1,
                                                 4};  // character, inlining, reason, number
  constexpr size_t kGroupSize = 21;
  const std::string forward(relocations.rbegin(), relocations.rend());
  std::map<uint32_t, Position> exits;
  for (size_t at = 0; at + kGroupSize <= forward.size(); ++at) {
    const auto tag = static_cast<uint8_t>(forward[at]);
    ByteReader reader(forward, at);
    std::array<uint32_t, 4> values{};
    bool fits = (tag & 3) == 3;
    for (size_t i = 0; fits && i < values.size(); ++i) {
      fits = reader.u8() == tag + 4 * i && (reader.u8() == 0 || i == 0);
      values[i] = read_sized(reader, kValueSizes[i]);
    }
    if (!fits) continue;
    exits[values[3]] = {static_cast<int32_t>(values[0]), static_cast<int32_t>(values[1])};
    at += kGroupSize - 1;
  }
  return exits;
}

Steps<uint32_t> decode_maglev_calls(std::string_view table, int version) {
  ByteReader reader(table);
  if (version >= 1306) reader.u32();  // the size of the frame
  const uint32_t count = reader.u32();
  const uint32_t shape = reader.u32();
  reader.take(version >= 1306 ? 4 : 8);  // counts of slots
  Steps<uint32_t> calls;
  const bool has_exits = (shape & 1) != 0;
  for (uint32_t i = 0; has_exits && i < count && reader.ok(); ++i) {
    const uint32_t offset = read_sized(reader, shape >> 4 & 7);
    reader.take(shape >> 7 & 7);  // the exit's number
    const uint32_t exit = read_sized(reader, shape >> 4 & 7);
    reader.take(1 + (shape >> 1 & 7));  // spill slots and registers
    if (exit != 0) calls.emplace_back(offset, exit - 1);
  }
  return reader.ok() ? calls : Steps<uint32_t>();
}

}  // namespace hotstack::nodejs
