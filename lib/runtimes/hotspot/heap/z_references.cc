#include "runtimes/hotspot/heap/z_references.h"

#include <bit>

#include "runtimes/hotspot/machine.h"

namespace hotstack::hotspot {
namespace {

// Thomas Wang's hash of 32 bits, which picks an object's first place in a table.
uint32_t scatter(uint32_t key) {
  key = ~key + (key << 15);
  key ^= key >> 12;
  key *= 5;
  key ^= key >> 4;
  key *= 2057;
  return key ^ (key >> 16);
}

// One of bits 12 to 15 differs from the other three. The low bit of its number changes each time
// that young objects move, and the high bit each time that old ones do.
unsigned epoch_of(uint64_t bits) {
  const auto four = static_cast<unsigned>(bits >> 12 & 0xf);
  return std::countr_zero(std::has_single_bit(four) ? four : ~four) & 3;
}

}  // namespace

ZReferences::ZReferences(const Vm& vm, bool generational)
    : vm_(vm),
      generational_(generational),
      layout_(generational ? vm.layout.generational_z : vm.layout.z) {
  const TargetMemory memory = vm.memory();
  const Address globals = memory.pointer(layout_.globals);
  bad_mask_ = memory.pointer(globals + layout_.bad_mask);
  offset_mask_ = memory.pointer(memory.pointer(globals + layout_.offset_mask)).value;
  if (layout_.forwarding_size == 0) return;
  if (generational) {
    table_ = table_of_generation(layout_.young);
    old_table_ = table_of_generation(layout_.old);
  } else {
    table_ = memory.pointer(vm.layout.heap.instance) + layout_.heap + layout_.table;
  }
}

// The JVM does not describe a ZGeneration. Its table follows its pointer to the heap's page table.
Address ZReferences::table_of_generation(Address variable) const {
  constexpr uint64_t kPageTable = 3 * kWordSize;
  const TargetMemory memory = vm_.memory();
  const Address field = memory.pointer(variable) + kPageTable;
  const Address pages = memory.pointer(vm_.layout.heap.instance) + layout_.heap + layout_.table;
  return memory.pointer(field) == pages ? field + kWordSize : Address{};
}

// Null if the object's page stays as it is.
Address ZReferences::forwarding_of(Address table, Address object) const {
  constexpr unsigned kGranuleShift = 21;
  const TargetMemory memory = vm_.memory();
  const uint64_t granule = (object.value & offset_mask_) >> kGranuleShift;
  return memory.pointer(memory.pointer(table + layout_.map) + granule * kWordSize);
}

// An entry has a bit that says it is in use, the new offset, and the object's number in its page.
ZReferences::Target ZReferences::forward(Address table, Address object) const {
  constexpr unsigned kOffsetBits = 45;
  constexpr uint64_t kMostProbes = 64;
  if (table == Address{}) return {object, false};
  const Address forwarding = forwarding_of(table, object);
  if (forwarding == Address{}) return {object};
  const TargetMemory memory = vm_.memory();
  const auto word = [&](uint64_t offset) { return memory.pointer(forwarding + offset).value; };
  const uint64_t number =
      ((object.value & offset_mask_) - word(layout_.page_start)) >> (word(layout_.alignment) % 64);
  const uint64_t length = word(layout_.length);
  for (uint64_t i = 0; i < kMostProbes && std::has_single_bit(length); ++i) {
    const uint64_t place = (scatter(static_cast<uint32_t>(number)) + i) % length;
    const uint64_t entry = word(layout_.forwarding_size + place * kWordSize);
    if ((entry & 1) == 0) break;
    if (entry >> (kOffsetBits + 1) == number)
      return {{(object.value & ~offset_mask_) | (entry >> 1 & offset_mask_)}};
  }
  return {object, false};
}

// The heap is mapped once for each color. The third bit above the offset is that of the view which
// the program uses between collections.
ZReferences::Target ZReferences::resolve_in_one_generation(uint64_t reference,
                                                           Evidence& evidence) const {
  const Address object{(reference & offset_mask_) | (offset_mask_ + 1) << 2};
  const bool is_stale = (reference & evidence.read<uint64_t>(vm_.memory(), bad_mask_)) != 0;
  return is_stale ? forward(table_, object) : Target{object};
}

ZReferences::Target ZReferences::resolve_in_two_generations(uint64_t reference,
                                                            Evidence& evidence) const {
  constexpr unsigned kYoung = 1;
  constexpr unsigned kOld = 2;
  // Both are set only in a field of an old object that refers to an old one.
  constexpr uint64_t kRemembered = 0x30;
  const unsigned epoch = epoch_of(reference);
  const Address object{reference >> by_machine(13 + epoch, 16U)};
  if (object == Address{}) return {};
  const unsigned missed = epoch ^ epoch_of(evidence.read<uint64_t>(vm_.memory(), bad_mask_));
  if (missed == 0) return {object};
  const bool is_young =
      missed == kYoung || (missed != kOld && (reference & kRemembered) != kRemembered &&
                           forwarding_of(table_, object) != Address{});
  return forward(is_young ? table_ : old_table_, object);
}

ZReferences::Target ZReferences::resolve(uint64_t reference, Evidence& evidence) const {
  if (reference == 0) return {};
  return generational_ ? resolve_in_two_generations(reference, evidence)
                       : resolve_in_one_generation(reference, evidence);
}

bool ZReferences::has_moved(Address before, Address now) const {
  const auto is_same = [&](Address table) {
    return ((forward(table, before).address.value ^ now.value) & offset_mask_) == 0;
  };
  return is_same(table_) || is_same(old_table_);
}

}  // namespace hotstack::hotspot
