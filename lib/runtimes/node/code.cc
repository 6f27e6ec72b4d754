#include "runtimes/node/code.h"

#include <utility>

#include "arch/instruction.h"
#include "runtimes/node/machine.h"

namespace hotstack::nodejs {
namespace {

// V8 inlines a few thousand bytes of bytecode at most.
constexpr size_t kMostInlinedFunctions = 512;
constexpr uint64_t kLargestCode = 2 << 20;
constexpr uint64_t kCodeAlignment = 32;
constexpr size_t kMostInlinings = 4096;
// Of a SharedFunctionInfo, an InterpreterData, an InstructionStream, and all wrappers.
constexpr uint64_t kContent = 8;

// A function's data is its bytecode, or something that leads there.
Object bytecode_in(const Heap& heap, Object data) {
  const Layout& layout = heap.layout;
  if (data.type == layout.type.code) data = heap.field(data, layout.code.deoptimization);
  if (data && data.type == layout.type.interpreter_data) data = heap.field(data, kContent);
  return data.type == layout.type.bytecode ? data : Object{};
}

// Nothing points at code that has replaced a running function's, so this searches back from
// `address` for the header of the object that holds it.
std::optional<MachineCode> find_header(const Heap& heap, Address address) {
  const Layout& layout = heap.layout;
  const Address last{address.value & ~(kCodeAlignment - 1)};
  std::string page;
  Address page_start;
  for (Address start = last; last - start < kLargestCode; start = start - kCodeAlignment) {
    const Address header = start - layout.code.header;
    if (header.page() != page_start) {
      page_start = header.page();
      page = heap.memory.bytes(page_start, kPageSize);
    }
    const auto map = value_in<Tagged>(page, header - page_start);
    if (!map) break;
    if (heap.type_of_map(*map) != layout.type.instructions) continue;

    MachineCode code{.object = header};
    code.evidence.take<Tagged>(page, page_start, header - page_start);
    if (layout.type.instructions != layout.type.code) {
      const Object object = heap.object(code.evidence.read<Tagged>(heap.memory, header + kContent));
      if (object.type != layout.type.code) continue;
      code.object = object.address;
    }
    const auto size = code.evidence.read<uint32_t>(heap.memory, code.object + layout.code.size);
    code.instructions = {start, start + size};
    if (size > kLargestCode || !code.instructions.contains(address)) break;
    return code;
  }
  return std::nullopt;
}

// The end and the target of whatever reads as a jump to `least_target` or beyond.
Steps<uint32_t> branches_in(std::string_view code, int64_t least_target) {
  using Effect = Instruction::Effect;
  Steps<uint32_t> branches;
  for (InstructionSweep sweep(code); const auto instruction = sweep.next();) {
    if (instruction->effect != Effect::branch && instruction->effect != Effect::jump) continue;
    const auto end = static_cast<int64_t>(sweep.offset());
    const int64_t target = end + instruction->amount;
    if (target >= least_target) branches.emplace_back(end, static_cast<uint32_t>(target));
  }
  return branches;
}

// Maglev describes its calls only through their exits. Before V8 14 it has no table of positions
// either, and other code stands where the next call or check that has an exit does.
void read_maglev_points(const Heap& heap, MachineCode& code) {
  constexpr uint64_t kLargestTable = 64 << 10;
  const uint64_t size = code.instructions.size();
  const std::string bytes =
      heap.memory.bytes(code.instructions.start, size + std::min(size, kLargestTable));
  const auto described = [&](const Steps<uint32_t>& ends_and_targets) {
    std::map<int64_t, Position> points;
    for (const auto& [end, target] : ends_and_targets) {
      const int64_t distance = target - code.first_exit;
      const auto exit = code.exits.find(static_cast<uint32_t>(distance / kExitSize));
      if (distance >= 0 && distance % kExitSize == 0 && exit != code.exits.end()) {
        points[end] = exit->second;
      }
    }
    return points;
  };
  code.calls = described(decode_maglev_calls(slice(bytes, size), heap.layout.version));
  if (!code.positions.empty()) return;
  auto points = described(branches_in(slice(bytes, 0, code.first_exit), code.first_exit));
  points.insert(code.calls->begin(), code.calls->end());
  int64_t from = 0;
  for (const auto& [end, position] : points) {
    code.positions.emplace_back(std::exchange(from, end), position);
  }
  code.positions.emplace_back(from, Position{});
}

// In a loop whose first round it has peeled off, Maglev gives everything the position of the loop.
// The interpreter's frames that each exit would make are exact.
class ExitRefiner {
 public:
  ExitRefiner(const Heap& heap, Functions& functions, Object data, MachineCode& code)
      : heap_(heap),
        functions_(functions),
        data_(data),
        code_(code),
        literals_(heap.object(heap.element(data, heap.layout.deoptimization.literals))) {}

  void run() {
    // After three counts, each exit has an offset in bytecode, a translation and an address.
    constexpr uint64_t kEntrySize = 3;
    constexpr size_t kMostExits = 8192;
    if (code_.exits.size() > kMostExits) return;
    const std::string translations = heap_.bytes_of(heap_.object(heap_.element(data_, 0)));
    const uint64_t first = heap_.layout.deoptimization.first_exit + 3;
    for (auto& [number, position] : code_.exits) {
      const auto start = small_integer(heap_.element(data_, first + number * kEntrySize + 1));
      const auto calls = decode_translation(translations, start.value_or(-1));
      position = position_of(calls).value_or(position);
    }
  }

 private:
  const std::optional<Bytecode>& bytecode_of(int32_t literal) {
    if (const auto known = bytecodes_.find(literal); known != bytecodes_.end())
      return known->second;
    if (bytecodes_.size() >= kMostInlinedFunctions) return bytecodes_[-1];
    const Object shared = heap_.object(heap_.element(literals_, literal));
    const Object bytecode = bytecode_in(heap_, heap_.field(shared, kContent));
    return bytecodes_[literal] = read_bytecode(heap_, functions_, bytecode, shared);
  }

  std::optional<Position> position_of(const std::vector<InterpretedCall>& calls) {
    std::optional<Position> position;
    for (const InterpretedCall& call : calls) {
      const std::optional<Bytecode>& bytecode = bytecode_of(call.literal);
      if (!bytecode || call.offset >= bytecode->size) return std::nullopt;
      if (!position && bytecode->shared != code_.shared) return std::nullopt;
      int32_t inlining = -1;
      if (position) {
        if (code_.inlinings.size() >= kMostInlinings) return std::nullopt;
        const auto [entry, added] =
            inlinings_.try_emplace({call.literal, *position}, code_.inlinings.size());
        if (added) code_.inlinings.push_back({bytecode->function, *position});
        inlining = entry->second;
      }
      position = {value_at(bytecode->positions, call.offset).value_or(Position{}).character,
                  inlining};
    }
    return position;
  }

  const Heap& heap_;
  Functions& functions_;
  const Object data_;
  MachineCode& code_;
  const Object literals_;
  std::map<int32_t, std::optional<Bytecode>> bytecodes_;
  std::map<std::pair<int32_t, Position>, int32_t> inlinings_;  // by function and call
};

bool read_optimized(const Heap& heap, Functions& functions, Object data, MachineCode& code) {
  const Layout& layout = heap.layout;
  const auto field = [&](uint64_t index) { return heap.object(heap.element(data, index)); };
  Object shared = field(layout.deoptimization.shared);
  if (shared.type != layout.type.shared) shared = heap.field(shared, kContent);
  const auto function = functions.read(shared, code.evidence);
  if (!function) return false;
  code.shared = shared.address;
  code.function = *function;

  const Object literals = field(layout.deoptimization.literals);
  const std::string inlinings = heap.bytes_of(field(layout.deoptimization.inlinings));
  std::map<int32_t, Function> inlined{{-1, *function}};
  for (ByteReader reader(inlinings); !reader.empty();) {
    const Position call = unpack_position(reader.u64());
    const auto literal = static_cast<int32_t>(reader.u64());
    if (!inlined.contains(literal)) {
      if (inlined.size() > kMostInlinedFunctions) return false;
      Evidence unused;  // the code keeps them alive
      const auto callee = functions.read(heap.object(heap.element(literals, literal)), unused);
      inlined[literal] = callee.value_or(Function{"[JavaScript]"});
    }
    if (!reader.ok() || code.inlinings.size() == kMostInlinings) return false;
    code.inlinings.push_back({inlined[literal], call});
  }

  const Address holder =
      layout.version >= 1204 ? code.instructions.start - layout.code.header : code.object;
  const Tagged relocations = heap.memory.pointer(holder + layout.code.relocations).value;
  code.exits = decode_exits(heap.bytes_of(heap.object(relocations)));
  code.first_exit = small_integer(heap.element(data, layout.deoptimization.first_exit)).value_or(0);
  if (code.first_exit <= 0) code.first_exit = static_cast<int64_t>(code.instructions.size());
  return true;
}

}  // namespace

std::optional<Bytecode> read_bytecode(const Heap& heap, Functions& functions, Object bytecode,
                                      Object shared) {
  const Layout& layout = heap.layout;
  if (bytecode.type != layout.type.bytecode || shared.type != layout.type.shared) return {};
  Bytecode read{.shared = shared.address};
  const auto word = [&](Address at) { return read.evidence.read<Tagged>(heap.memory, at); };
  const Object data = heap.object(word(shared.address + kContent));
  if (bytecode_in(heap, data).address != bytecode.address) return std::nullopt;
  auto function = functions.read(shared, read.evidence);
  if (!function) return std::nullopt;
  read.function = std::move(*function);
  read.size = small_integer(word(bytecode.address + kArrayLength)).value_or(0);
  const Object table = heap.object(word(bytecode.address + layout.bytecode.positions));
  read.positions = decode_positions(heap.bytes_of(table), layout.version);
  return read;
}

std::optional<MachineCode> read_machine_code(const Heap& heap, Functions& functions,
                                             Address address) {
  const Layout& layout = heap.layout;
  auto code = find_header(heap, address);
  if (!code) return std::nullopt;
  const auto field = [&](uint64_t offset) {
    return heap.object(code->evidence.read<Tagged>(heap.memory, code->object + offset));
  };
  const uint32_t kind =
      heap.memory.read<uint8_t>(code->object + layout.code.flags).value_or(0) & 15;
  if (kind < layout.code.baseline) {
    if (kind == layout.code.regexp) code->kind = MachineCode::Kind::regexp;
    return code;
  }
  const Object data = field(layout.code.deoptimization);
  const std::string table = heap.bytes_of(field(layout.code.positions));
  if (kind == layout.code.baseline) {
    const Object bytecode = bytecode_in(heap, data);
    const auto size = small_integer(heap.word(bytecode, kArrayLength)).value_or(0);
    if (size <= 0 || std::cmp_greater(size, kLargestCode)) return std::nullopt;
    code->kind = MachineCode::Kind::baseline;
    code->bytecode = bytecode.address.value + 1;
    code->bytecode_offsets =
        decode_baseline(table, heap.memory.bytes(bytecode.address + layout.bytecode.data, size),
                        layout.bytecode_sizes);
    return code;
  }
  if (!read_optimized(heap, functions, data, *code)) return std::nullopt;
  code->kind = MachineCode::Kind::optimized;
  code->positions = decode_positions(table, layout.version);
  if (kind == layout.code.baseline + 1) {
    if (layout.version >= 1306) ExitRefiner(heap, functions, data, *code).run();
    read_maglev_points(heap, *code);
  }
  return code;
}

Position MachineCode::position_at(CodeAddress address) const {
  // A frame whose code has been given up returns to an exit.
  const auto offset = static_cast<int64_t>(address.value() - instructions.start);
  if (offset < first_exit && calls && address.is_return()) {
    const auto call = calls->find(offset);
    return call == calls->end() ? Position{} : call->second;
  }
  if (offset < first_exit) {
    const auto inside = static_cast<int64_t>(address.inside() - instructions.start);
    return value_at(positions, inside).value_or(Position{});
  }
  const auto exit = exits.find(static_cast<uint32_t>((offset - first_exit) / kExitSize));
  return exit == exits.end() ? Position{} : exit->second;
}

std::vector<Frame> MachineCode::frames_at(Position position) const {
  std::vector<Frame> frames;
  while (position.inlining >= 0) {
    if (std::cmp_greater_equal(position.inlining, inlinings.size()) ||
        frames.size() == inlinings.size()) {
      return {function.frame_at(-1)};
    }
    const Inlining& inlining = inlinings[position.inlining];
    frames.push_back(inlining.function.frame_at(position.character));
    frames.back().inlined = true;
    position = inlining.call;
  }
  frames.push_back(function.frame_at(position.character));
  return frames;
}

}  // namespace hotstack::nodejs
