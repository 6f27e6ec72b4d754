#include "runtimes/julia/interpreter.h"

#include <array>

#include "runtimes/julia/julia.h"

namespace hotstack::julia {
namespace {

constexpr uint64_t kSlot = sizeof(Address);

struct SourceLine {
  std::string file;
  int64_t line = 0;
};

// The interpreter's state lies on the stack. After it come the frame's own address, which is
// written once the state is whole, two words for the collector, and the roots.
std::optional<Address> find_state(const Layout& layout, const CopiedMemory& stack,
                                  AddressRange frame) {
  constexpr uint64_t kReach = 4096;
  constexpr uint64_t kInterpreterRoots = 2;
  const uint64_t frame_address = frame.end.value - 2 * kSlot;
  const Address end = std::min(frame.end, frame.start + kReach);
  for (Address mark = frame.start + layout.state_size; mark < end; mark = mark + kSlot) {
    if (stack.word_at(mark) != frame_address) continue;
    if ((stack.word_at(mark + kSlot).value_or(0) & 3) != kInterpreterRoots) continue;
    const Address state = mark - layout.state_size;
    // A method keeps two roots of its own before its locals.
    const auto locals = stack.word_at(state + layout.state_locals);
    if (locals == mark.value + 3 * kSlot || locals == mark.value + 5 * kSlot) return state;
  }
  return std::nullopt;
}

// An array begins with the address of its elements and their number.
template <class T>
std::optional<T> element_of(Heap& heap, Address array, uint64_t index) {
  if (!heap.is(array, "Array") || index >= heap.field(array, 1).value) return std::nullopt;
  return heap.memory().read<T>(heap.field(array, 0) + index * sizeof(T));
}

// Each statement has the number of a LineInfoNode; that of a macro's code leads on to its use.
std::optional<SourceLine> line_from_nodes(Heap& heap, Address code, uint64_t statement) {
  constexpr int kDeepestMacro = 32;
  auto number = element_of<int32_t>(heap, heap.field(code, 1), statement);
  for (int depth = 0; number > 0 && depth < kDeepestMacro; ++depth) {
    const auto node = element_of<Address>(heap, heap.field(code, 5), *number - 1);
    if (!node || !heap.is(*node, "LineInfoNode")) break;
    const auto numbers = heap.memory().read<std::array<int32_t, 2>>(*node + 3 * kSlot);
    auto file = heap.symbol(heap.field(*node, 2));
    if (!numbers || !file) break;
    const auto [line, used_at] = *numbers;
    if (used_at == 0) return SourceLine{std::move(*file), line};
    number = used_at;
  }
  return std::nullopt;
}

uint64_t width_for(int32_t largest) {
  return largest < UINT8_MAX ? 1 : largest < UINT16_MAX ? 2 : 4;
}

// A string holds the first line and the largest values, the line of the definition, and then for
// each statement its line, counted from the first, and two numbers for macros. Each is as narrow as
// its largest value allows.
std::optional<SourceLine> line_from_debug_info(Heap& heap, Address code, uint64_t statement) {
  const Address info = heap.field(code, 1);
  if (!heap.is(info, "DebugInfo") || !heap.is(heap.field(info, 1), "Nothing")) return std::nullopt;
  SourceLine place{heap.symbol(heap.field(info, 0)).value_or("")};
  const Address packed = heap.field(info, 3);
  const auto header = heap.memory().read<std::array<int32_t, 3>>(packed + kSlot);
  if (!heap.is_string(packed) || !header || statement > INT32_MAX) return place;
  const auto [first_line, lines, macros] = *header;
  const uint64_t width = width_for(lines);
  const uint64_t stride = width + (macros == 0 ? 0 : 2 * width_for(macros));
  const uint64_t offset = sizeof *header + width + statement * stride;
  if (offset + stride > heap.field(packed, 0).value) return place;
  std::string bytes = heap.memory().bytes(packed + kSlot + offset, width);
  bytes.resize(sizeof(int32_t));
  const int64_t line = value_in<int32_t>(bytes).value_or(0);
  if (line > 0) place.line = first_line + line - 1;
  return place;
}

}  // namespace

std::optional<Frame> interpreted_frame(const Layout& layout, const Snapshot& snapshot,
                                       AddressRange frame, Heap& heap) {
  const auto state = find_state(layout, snapshot.memory, frame);
  if (!state) return std::nullopt;
  const auto word = [&](uint64_t offset) {
    return snapshot.memory.word_at(*state + offset).value_or(0);
  };
  const Address code{word(0)};
  const Address instance{word(kSlot)};
  if (!heap.is(code, "CodeInfo")) return std::nullopt;
  std::optional<Frame> result = Frame{.function = std::string(kTopLevel), .kind = kJuliaFrame};
  if (instance != Address{}) result = heap.method_of(instance);
  if (!result) return std::nullopt;

  const auto find_line = layout.packed_lines ? line_from_debug_info : line_from_nodes;
  const auto place = find_line(heap, code, word(layout.state_statement));
  if (place && !place->file.empty()) result->file = place->file;
  result->line = place && place->line > 0 ? static_cast<uint32_t>(place->line) : 0;
  // Once top-level code has ended, it may be collected and other code may take its address.
  if (instance == Address{} && heap.field(*state, 0) != code) {
    return Frame{.function = std::string(kTopLevel), .kind = kJuliaFrame};
  }
  return result;
}

}  // namespace hotstack::julia
