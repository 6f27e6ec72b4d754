#include "runtimes/go/layout.h"

#include <map>
#include <string>

#include "arch/code_patterns.h"

namespace hotstack::go {
namespace {

// What follows the part that all descriptors of types share.
constexpr uint64_t kElementOfPointer = 48;
constexpr uint64_t kFieldsOfStruct = 56;
constexpr uint64_t kLargestStruct = 4096;

struct GoSlice {
  Address items;
  uint64_t size = 0;
  uint64_t capacity = 0;
};

struct GoField {
  Address name;  // a byte of flags, one of its length, and the letters
  Address type;
  uint64_t offset = 0;
};

using GoFields = std::map<std::string, GoField>;

GoFields fields_of_type(Address type, const TargetMemory& memory) {
  const auto list = memory.read<GoSlice>(type + kFieldsOfStruct);
  GoFields fields;
  for (uint64_t i = 0; list && list->size < 256 && i < list->size; ++i) {
    const auto field = memory.read<GoField>(list->items + i * sizeof(GoField));
    const std::string name = field ? memory.bytes(field->name + 1, 32) : "";
    if (!field || name.empty()) return {};
    fields[name.substr(1, static_cast<uint8_t>(name[0]))] = *field;
  }
  return fields;
}

std::vector<Address> variables_of(MappedModule& program, const std::string& function,
                                  const TargetMemory& memory) {
  const auto code = program.symbol(function);
  if (!code) return {};
  return variables_in(memory.bytes(code->start, std::min(code->size(), kLargestStruct)),
                      code->start);
}

std::optional<Layout> layout_of(Address type, const TargetMemory& memory) {
  Layout layout{.size = memory.read<uint64_t>(type).value_or(0)};
  GoFields g = layout.size < kLargestStruct ? fields_of_type(type, memory) : GoFields();
  if (!g.contains("stackguard0") || !g.contains("goid")) return std::nullopt;
  // Go 1.18 has a flag below each offset.
  const int shift = g["stackguard0"].offset == 32 ? 1 : 0;
  const GoFields saved = fields_of_type(g["sched"].type, memory);
  const GoFields m = fields_of_type(memory.pointer(g["m"].type + kElementOfPointer), memory);
  bool whole = true;
  const auto offset = [&](const GoFields& fields, const std::string& name) -> uint64_t {
    const auto found = fields.find(name);
    whole = whole && found != fields.end() && found->second.offset < kLargestStruct;
    return whole ? found->second.offset >> shift : 0;
  };
  layout.sp = offset(g, "sched") + offset(saved, "sp");
  layout.pc = offset(g, "sched") + offset(saved, "pc");
  layout.syscall_sp = offset(g, "syscallsp");
  layout.syscall_pc = offset(g, "syscallpc");
  layout.status = offset(g, "atomicstatus");
  layout.id = offset(g, "goid");
  layout.turn = offset(g, "trackingSeq");
  layout.creator = offset(g, "gopc");
  layout.entry = offset(g, "startpc");
  layout.thread = offset(g, "m");
  layout.current = offset(m, "curg");
  return whole ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<Layout> find_layout(MappedModule& program, const TargetMemory& memory) {
  // The one allocates a `g`, and the other appends it to the list, whose first is the main one.
  for (const Address type : variables_of(program, "runtime.malg", memory)) {
    auto layout = layout_of(type, memory);
    if (!layout) continue;
    for (const Address variable : variables_of(program, "runtime.allgadd", memory)) {
      const auto list = memory.read<GoSlice>(variable);
      // `allgptr` has the same pointer, and no length behind it.
      if (!list || list->size == 0 || list->size > list->capacity || list->capacity >> 32 != 0 ||
          memory.read<uint64_t>(memory.pointer(list->items) + layout->id) != 1) {
        continue;
      }
      layout->all = variable;
      return layout;
    }
  }
  return std::nullopt;
}

}  // namespace hotstack::go
