#include "runtimes/node/isolate.h"

namespace hotstack::nodejs {

void Isolate::begin_sample() {
  constexpr size_t kMostRemembered = 20000;
  ++sample_;
  if (code_.size() > kMostRemembered) code_.clear();
  if (bytecode_.size() > kMostRemembered) bytecode_.clear();
}

// A function that the collector has moved keeps its fields where it was, for a while.
Tagged Isolate::shared_of(Tagged function) const {
  if (!is_pointer(function)) return 0;
  return heap_.memory.pointer(untagged(function) + heap_.layout.function.shared).value;
}

bool Isolate::holds(Remembered& remembered) const {
  if (remembered.checked != sample_ && !remembered.evidence.holds(heap_.memory)) return false;
  remembered.checked = sample_;
  return true;
}

MachineCode* Isolate::code_at(Address at, Tagged function) {
  const auto fits = [&](MachineCode& code) {
    if (!holds(code)) return false;
    if (code.kind != MachineCode::Kind::optimized) return true;
    const Tagged shared = shared_of(function);
    if (untagged(shared) == code.shared) return true;
    const Object other = heap_.object(shared);
    return other.address == code.shared || other.type != heap_.layout.type.shared;
  };
  const auto known = code_.upper_bound(at);
  if (known != code_.end() && known->second.instructions.contains(at) && fits(known->second)) {
    return &known->second;
  }
  auto read = read_machine_code(heap_, functions_, at);
  if (!read || !fits(*read)) return nullptr;
  const AddressRange range = read->instructions;
  auto covered = code_.upper_bound(range.start);
  while (covered != code_.end() && covered->second.instructions.start < range.end) {
    covered = code_.erase(covered);
  }
  return &code_.insert_or_assign(range.end, std::move(*read)).first->second;
}

Bytecode* Isolate::bytecode_at(Tagged bytecode, Tagged function) {
  if (!is_pointer(bytecode)) return nullptr;
  const Tagged word = shared_of(function);
  const auto known = bytecode_.find(bytecode);
  const bool stands = known != bytecode_.end() && holds(known->second);
  if (stands && known->second.shared == untagged(word)) return &known->second;
  const Object shared = heap_.object(word);
  if (shared.type != heap_.layout.type.shared) return stands ? &known->second : nullptr;
  auto read = read_bytecode(heap_, functions_, heap_.object(bytecode), shared);
  if (!read || !holds(*read)) return nullptr;
  return &bytecode_.insert_or_assign(bytecode, std::move(*read)).first->second;
}

PlaceId Isolate::place_in(MachineCode& code, CodeAddress at) {
  const Position position = code.position_at(at);
  if (const auto known = code.places.find(position); known != code.places.end())
    return known->second;
  return code.places[position] = host_.place(code.frames_at(position));
}

PlaceId Isolate::place_in(Bytecode& bytecode, std::optional<int32_t> offset) {
  const auto position = offset ? value_at(bytecode.positions, *offset) : std::nullopt;
  const int32_t character = position.value_or(Position{}).character;
  const auto known = bytecode.places.find(character);
  if (known != bytecode.places.end()) return known->second;
  return bytecode.places[character] = host_.place({bytecode.function.frame_at(character)});
}

std::optional<Function> Isolate::function_of(const Slots& slots, bool recent) {
  const Layout& layout = heap_.layout;
  // Constructors of classes have the types that follow that of a plain function.
  constexpr InstanceType kFunctionTypes = 17;
  const Object function = heap_.object(slots.function);
  if (function.type < layout.type.function ||
      function.type >= layout.type.function + kFunctionTypes) {
    return std::nullopt;
  }
  Evidence unused;
  auto read = functions_.read(heap_.field(function, layout.function.shared), unused);
  const bool same = recent || heap_.word(function, layout.function.context) == slots.context;
  return same ? read : std::nullopt;
}

}  // namespace hotstack::nodejs
