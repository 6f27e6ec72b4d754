#include "elf/dwarf/split_unit.h"

#include <map>
#include <optional>
#include <utility>

#include "arch/byte_reader.h"
#include "elf/dwarf/unit_scopes.h"

namespace hotstack {
namespace {

// The columns of a package's index. GNU's version 2 gives the last one to macros.
enum PackageColumn : uint32_t { kInfo = 1, kAbbrev = 3, kLocations = 5, kStringOffsets = 6, kRangeLists = 8 };

struct Contribution {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// A unit's share of each section of a package; none if the package lacks the unit.
std::map<uint32_t, Contribution> find_shares(std::string_view index, uint64_t id) {
  ByteReader reader(index, 4);
  const uint64_t columns = reader.u32();
  const uint64_t units = reader.u32();
  const uint64_t slots = reader.u32();
  ByteReader ids(reader.take(8 * slots));
  ByteReader rows(reader.take(4 * slots));
  uint64_t row = 0;
  while (row == 0 && !ids.empty()) {
    const uint32_t candidate = rows.u32();
    if (ids.u64() == id) row = candidate;
  }
  if (row == 0 || columns > kRangeLists) return {};
  ByteReader kinds(reader.rest());
  ByteReader offsets(reader.rest(), 4 * columns * row);
  ByteReader sizes(reader.rest(), 4 * columns * (units + row));
  std::map<uint32_t, Contribution> shares;
  for (uint64_t i = 0; i < columns; ++i) shares[kinds.u32()] = {offsets.u32(), sizes.u32()};
  return shares;
}

}  // namespace

std::unique_ptr<SplitUnit> SplitUnit::open(std::shared_ptr<SplitFile> file, uint64_t id,
                                           Dwarf_Die skeleton, DwarfSections& program) {
  DwarfSections& sections = file->sections;
  const bool package = sections.has("cu_index");
  auto shares = find_shares(sections.get("cu_index"), id);
  if (package && shares.empty()) return nullptr;
  const auto share = [&](const std::string& name, PackageColumn column) {
    const std::string_view whole = sections.get(name);
    return DwarfHandle::Part{
        name, package ? slice(whole, shares[column].offset, shares[column].size) : whole};
  };
  const uint64_t addresses =
      written_offset(skeleton, DW_AT_addr_base) + written_offset(skeleton, DW_AT_GNU_addr_base);
  const DwarfHandle::Part range_lists = share("rnglists.dwo", kRangeLists);

  std::unique_ptr<SplitUnit> unit(new SplitUnit);
  unit->dwarf_ = std::make_unique<DwarfHandle>(
      std::vector<DwarfHandle::Part>{share("info.dwo", kInfo),
                                     share("abbrev.dwo", kAbbrev),
                                     share("str_offsets.dwo", kStringOffsets),
                                     range_lists,
                                     {"str.dwo", sections.get("str.dwo")},
                                     {"addr.dwo", slice(program.get("addr"), addresses)}});
  unit->file_ = std::move(file);
  dwarf_lowpc(&skeleton, &unit->base_);

  for (Dwarf_CU* cu = nullptr; dwarf_get_units(unit->dwarf_->get(), cu, &cu, &unit->version_,
                                               nullptr, &unit->root_, nullptr) == 0;) {
    uint64_t found = 0;
    dwarf_cu_info(cu, nullptr, nullptr, nullptr, nullptr, &found, nullptr, &unit->offset_size_);
    if (found != id || unit->root_.addr == nullptr) continue;
    unit->range_lists_ =
        unit->version_ >= 5
            ? range_lists.bytes
            : slice(program.get("ranges"), written_offset(skeleton, DW_AT_GNU_ranges_base));
    unit->locations_ = package ? FileRange{shares[kLocations].offset, uint64_t{shares[kLocations].offset} + shares[kLocations].size} : FileRange{0, UINT64_MAX};
    return unit;
  }
  return nullptr;
}

std::string_view SplitUnit::location_lists() const {
  return slice(file_->sections.get(version_ >= 5 ? "loclists.dwo" : "loc.dwo"), locations_.start,
               locations_.end - locations_.start);
}

// Lists of ranges count from the skeleton's base address, which libdw has not been told.
void SplitUnit::read_ranges(Dwarf_Die die, std::vector<FileRange>& ranges) const {
  if (dwarf_hasattr(&die, DW_AT_ranges) == 0) return read_die_ranges(die, ranges);
  uint64_t list = written_offset(die, DW_AT_ranges);
  Dwarf_Addr base = base_;
  if (version_ < 5) {
    for (ByteReader reader(range_lists_, list);;) {
      const FileRange entry{reader.u64(), reader.u64()};
      if (entry == FileRange{} || !reader.ok()) return;
      if (entry.start == UINT64_MAX) {
        base = entry.end;
      } else {
        ranges.push_back({base + entry.start, base + entry.end});
      }
    }
  }
  Dwarf_Attribute attribute;
  if (dwarf_whatform(dwarf_attr(&die, DW_AT_ranges, &attribute)) == DW_FORM_rnglistx) {
    const uint64_t header_size = offset_size_ == 8 ? 20 : 12;
    list = header_size + ByteReader(range_lists_, header_size + list * offset_size_).u32();
  }
  FileRange range;
  for (auto at = static_cast<ptrdiff_t>(list);
       (at = dwarf_ranges(&die, at, &base, &range.start, &range.end)) > 0;) {
    ranges.push_back(range);
  }
}

}  // namespace hotstack
