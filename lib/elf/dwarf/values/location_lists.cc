#include "elf/dwarf/values/location_lists.h"

#include "arch/byte_reader.h"
#include "elf/elf_file.h"

namespace hotstack::values {
namespace {

// GCC puts these among the entries, if asked to.
constexpr uint8_t kViewPair = 9;

std::string_view find_in_pairs(ByteReader list, uint64_t base, uint64_t address) {
  for (;;) {
    const FileRange range{list.u64(), list.u64()};
    if (range == FileRange{} || !list.ok()) return {};
    if (range.start == UINT64_MAX) {
      base = range.end;
      continue;
    }
    const std::string_view expression = list.take(list.u16());
    if (range.contains(address - base)) return expression;
  }
}

// The split units of DWARF 4 have the first four kinds of DWARF 5, with lengths of a fixed size.
std::string_view find_in_entries(ByteReader list, const LocationLists& unit, uint64_t address) {
  const bool early = unit.version < 5;
  const auto indexed = [&] { return ByteReader(unit.addresses, 8 * list.uleb()).u64(); };
  uint64_t base = unit.base_address;
  std::string_view otherwise;
  while (list.ok()) {
    const uint8_t kind = list.u8();
    FileRange range;
    switch (kind) {
      case DW_LLE_base_addressx:
        base = indexed();
        continue;
      case DW_LLE_base_address:
        base = list.u64();
        continue;
      case kViewPair:
        list.uleb();
        list.uleb();
        continue;
      case DW_LLE_startx_endx:
        range = {indexed(), indexed()};
        break;
      case DW_LLE_startx_length:
        range.start = indexed();
        range.end = range.start + (early ? list.u32() : list.uleb());
        break;
      case DW_LLE_offset_pair:
        range = {base + list.uleb(), base + list.uleb()};
        break;
      case DW_LLE_start_end:
        range = {list.u64(), list.u64()};
        break;
      case DW_LLE_start_length:
        range.start = list.u64();
        range.end = range.start + list.uleb();
        break;
      case DW_LLE_default_location:
        break;
      default:
        return otherwise;
    }
    const std::string_view expression = list.take(early ? list.u16() : list.uleb());
    if (range.contains(address)) return expression;
    if (kind == DW_LLE_default_location) otherwise = expression;
  }
  return {};
}

}  // namespace

std::string_view LocationLists::expression_at(Dwarf_Die die, unsigned attribute,
                                              uint64_t address) const {
  uint64_t offset = written_offset(die, attribute);
  Dwarf_Attribute found;
  if (dwarf_whatform(dwarf_attr(&die, attribute, &found)) == DW_FORM_loclistx) {
    ByteReader table(section, index_base + offset * offset_size);
    offset = index_base + (offset_size == 8 ? table.u64() : table.u32());
    if (!table.ok()) return {};
  }
  const ByteReader list(section, offset);
  return version < 5 && !split ? find_in_pairs(list, base_address, address)
                               : find_in_entries(list, *this, address);
}

}  // namespace hotstack::values
