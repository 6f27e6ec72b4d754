#include "runtimes/go/layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "arch/code_patterns.h"

namespace hotstack::go {
namespace {

// The part that all descriptors of types share, and what follows it.
constexpr uint64_t kFlagsOfType = 20;
constexpr uint64_t kNameOfType = 40;
constexpr uint64_t kPointerToType = 44;
constexpr uint64_t kElementOfPointer = 48;
constexpr uint64_t kFieldsOfStruct = 56;
constexpr uint64_t kLargestStruct = 4096;
constexpr uint64_t kFurthestField = 64 << 10;

struct GoSlice {
  Address items;
  uint64_t size = 0;
  uint64_t capacity = 0;
};

struct GoField {
  Address name;
  Address type;
  uint64_t offset = 0;
};

using GoFields = std::map<std::string, GoField>;

// A byte of flags, the length, and the letters. Empty for one whose length takes two bytes.
std::string name_at(Address address, const TargetMemory& memory) {
  const std::string bytes = memory.bytes(address + 1, 128);
  return bytes.empty() || (bytes[0] & 0x80) != 0 ? "" : bytes.substr(1, bytes[0]);
}

GoFields fields_of_type(Address type, const TargetMemory& memory) {
  const auto list = memory.read<GoSlice>(type + kFieldsOfStruct);
  GoFields fields;
  for (uint64_t i = 0; list && list->size < 256 && i < list->size; ++i) {
    const auto field = memory.read<GoField>(list->items + i * sizeof(GoField));
    const std::string name = field ? name_at(field->name, memory) : "";
    if (!field || name.empty()) return {};
    fields[name] = *field;
  }
  return fields;
}

// Of a pointer or an array.
Address element_of(Address type, const TargetMemory& memory) {
  return memory.pointer(type + kElementOfPointer);
}

struct FieldOffsets {
  int shift = 0;
  bool all_found = true;

  uint64_t operator()(const GoFields& fields, const std::string& name) {
    const auto found = fields.find(name);
    all_found = all_found && found != fields.end() && found->second.offset < kFurthestField;
    return all_found ? found->second.offset >> shift : 0;
  }
};

std::vector<Address> variables_of(MappedModule& program, const std::string& function,
                                  const TargetMemory& memory) {
  const auto code = program.symbol(function);
  if (!code) return {};
  return variables_in(memory.bytes(code->start, std::min(code->size(), kLargestStruct)),
                      code->start);
}

std::optional<Layout> layout_of(Address type, const GoFields& hchan, const TargetMemory& memory) {
  Layout layout{.size = memory.read<uint64_t>(type).value_or(0)};
  GoFields g = layout.size < kLargestStruct ? fields_of_type(type, memory) : GoFields();
  if (!g.contains("stackguard0") || !g.contains("goid")) return std::nullopt;
  layout.offset_shift = g["stackguard0"].offset == 32 ? 1 : 0;
  const GoFields saved = fields_of_type(g["sched"].type, memory);
  GoFields m = fields_of_type(element_of(g["m"].type, memory), memory);
  GoFields sudog = fields_of_type(element_of(g["waiting"].type, memory), memory);
  FieldOffsets offset{layout.offset_shift};
  layout.sp = offset(g, "sched") + offset(saved, "sp");
  layout.pc = offset(g, "sched") + offset(saved, "pc");
  layout.link = offset(g, "sched") + offset(saved, "lr");
  layout.syscall_sp = offset(g, "syscallsp");
  layout.syscall_pc = offset(g, "syscallpc");
  layout.status = offset(g, "atomicstatus");
  layout.id = offset(g, "goid");
  layout.turn = offset(g, "trackingSeq");
  layout.creator = offset(g, "gopc");
  layout.entry = offset(g, "startpc");
  layout.thread = offset(g, "m");
  layout.current = offset(m, "curg");
  layout.waiting = offset(g, "waiting");
  layout.channel = offset(sudog, "c");
  // From 1.26 on, it is a struct of a pointer that the collector may clear, and its number.
  if (memory.read<uint64_t>(sudog["c"].type) == 2 * sizeof(Address)) layout.channel += 8;
  layout.next_case = offset(sudog, "waitlink");
  layout.element = offset(hchan, "elemtype");
  layout.types = m["curg"].type - memory.read<uint32_t>(type + kPointerToType).value_or(0);
  return offset.all_found ? std::optional(layout) : std::nullopt;
}

// The runtime's `moduledata` has no descriptor, but has not changed up to these since Go 1.16.
std::vector<AddressRange> find_globals(MappedModule& program, const Layout& layout,
                                       const TargetMemory& memory) {
  constexpr uint64_t kDataAndBss = 26 * sizeof(Address);
  for (const Address module : variables_of(program, "runtime.modulesinit", memory)) {
    const auto both = memory.read<std::array<AddressRange, 2>>(module + kDataAndBss);
    if (!both) continue;
    const auto [data, bss] = *both;
    if (data.start < data.end && data.end <= bss.start && bss.contains(layout.all))
      return {data, bss};
  }
  return {};
}

}  // namespace

std::optional<Layout> find_layout(MappedModule& program, const TargetMemory& memory) {
  GoFields hchan;
  for (const Address type : variables_of(program, "runtime.makechan", memory)) {
    if (!hchan.contains("elemtype")) hchan = fields_of_type(type, memory);
  }
  // The one allocates a `g`, and the other appends it to the list, whose first is the main one.
  for (const Address type : variables_of(program, "runtime.malg", memory)) {
    auto layout = layout_of(type, hchan, memory);
    if (!layout) continue;
    for (const Address variable : variables_of(program, "runtime.allgadd", memory)) {
      const auto list = memory.read<GoSlice>(variable);
      // `allgptr` has the same pointer, and no length behind it.
      if (!list || list->size == 0 || list->size > list->capacity || list->capacity >> 32 != 0 ||
          memory.read<uint64_t>(memory.pointer(list->items) + layout->id) != 1) {
        continue;
      }
      layout->all = variable;
      if (type_name(type, *layout, memory) != "runtime.g") layout->types = variable;
      return layout;
    }
  }
  return std::nullopt;
}

std::optional<HeapLayout> find_heap_layout(MappedModule& program, const Layout& layout,
                                           const TargetMemory& memory) {
  const std::vector<Address> used = variables_of(program, "runtime.procresize", memory);
  GoFields p;
  for (const Address type : used) {
    if (!p.contains("mcache")) p = fields_of_type(type, memory);
  }
  if (!p.contains("mcache")) return std::nullopt;
  GoFields cache = fields_of_type(element_of(p["mcache"].type, memory), memory);
  const Address type = element_of(element_of(cache["alloc"].type, memory), memory);
  const GoFields span = fields_of_type(type, memory);
  FieldOffsets offset{layout.offset_shift};
  HeapLayout heap{.globals = find_globals(program, layout, memory),
                  .timers = offset(p, "timers"),
                  .timers_size = memory.read<uint64_t>(p["timers"].type).value_or(0),
                  .start = offset(span, "startAddr"),
                  .pages = offset(span, "npages"),
                  .object_size = offset(span, "elemsize"),
                  .size_class = offset(span, "spanclass"),
                  .state = offset(span, "state"),
                  .size = memory.read<uint64_t>(type).value_or(0)};
  // Each processor begins with its number.
  const auto processors = std::ranges::find_if(used, [&](Address variable) {
    const auto list = memory.read<GoSlice>(variable);
    return list && list->size > 0 && list->size <= list->capacity &&
           memory.read<uint32_t>(memory.pointer(list->items + 8 * (list->size - 1))) ==
               list->size - 1;
  });
  if (processors != used.end()) heap.processors = *processors;
  if (!offset.all_found || processors == used.end() || heap.size > kLargestStruct ||
      heap.globals.empty() || program.symbol("plugin.lastmoduleinit")) {
    return std::nullopt;
  }
  // In `mheap_`, the list comes shortly before the table in which this function looks up addresses.
  constexpr uint64_t kFurthest = 512;
  for (const Address arenas : variables_of(program, "runtime.findObject", memory)) {
    for (heap.spans = arenas; arenas - heap.spans < kFurthest; heap.spans = heap.spans - 8) {
      const auto list = memory.read<GoSlice>(heap.spans);
      if (!list || list->size < 2 || list->size > list->capacity) continue;
      // The first two were allocated side by side.
      if (memory.pointer(list->items + 8) - memory.pointer(list->items) == heap.size) return heap;
    }
  }
  return std::nullopt;
}

std::string type_name(Address type, const Layout& layout, const TargetMemory& memory) {
  constexpr uint8_t kHasExtraStar = 2;
  // The program's types lie before its variables. Those of plugins and of `reflect` do not.
  if (!AddressRange{layout.types, layout.all}.contains(type)) return "";
  const auto offset = memory.read<uint32_t>(type + kNameOfType);
  const auto flags = memory.read<uint8_t>(type + kFlagsOfType);
  const std::string name = offset && flags ? name_at(layout.types + *offset, memory) : "";
  return !name.empty() && (*flags & kHasExtraStar) != 0 ? name.substr(1) : name;
}

}  // namespace hotstack::go
