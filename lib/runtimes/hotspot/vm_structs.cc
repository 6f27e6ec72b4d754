#include "runtimes/hotspot/vm_structs.h"

#include <algorithm>
#include <map>

#include "arch/byte_reader.h"

namespace hotstack::hotspot {
namespace {

constexpr size_t kMostTableEntries = 4096;
constexpr size_t kLargestTableEntry = 128;

// An array of records that ends with one whose name is null.
class ExportedTable {
 public:
  ExportedTable(const TargetMemory& memory, MappedModule& libjvm, const std::string& name)
      : memory_(memory), libjvm_(libjvm), prefix_("gHotSpotVM" + name) {
    stride_ = std::min(variable("EntryArrayStride"), kLargestTableEntry);
    bytes_ = memory.bytes({variable("s")}, stride_ * kMostTableEntries);
  }

  size_t capacity() const { return stride_ != 0 ? bytes_.size() / stride_ : 0; }
  uint64_t column(const std::string& name) const { return variable("Entry" + name + "Offset"); }
  uint64_t word(size_t row, uint64_t column) const {
    return value_in<uint64_t>(bytes_, row * stride_ + column).value_or(0);
  }
  // The thousands of names lie on a few pages.
  std::string text(size_t row, uint64_t column) {
    constexpr size_t kLongestName = 256;
    const Address at{word(row, column)};
    const auto [page, fresh] = pages_.try_emplace(at.page());
    if (fresh) page->second = memory_.bytes(at.page(), kPageSize + kLongestName);
    return std::string(text_at(page->second, at - at.page()));
  }

 private:
  uint64_t variable(const std::string& suffix) const {
    const auto symbol = libjvm_.symbol(prefix_ + suffix);
    return symbol ? memory_.pointer(symbol->start).value : 0;
  }

  const TargetMemory& memory_;
  MappedModule& libjvm_;
  const std::string prefix_;
  uint64_t stride_ = 0;
  std::string bytes_;
  std::map<Address, std::string> pages_;
};

}  // namespace

VmStructs::VmStructs(const TargetMemory& memory, MappedModule& libjvm) {
  ExportedTable fields(memory, libjvm, "Struct");
  const uint64_t owner = fields.column("TypeName");
  const uint64_t field = fields.column("FieldName");
  const uint64_t is_static = fields.column("IsStatic");
  const uint64_t offset = fields.column("Offset");
  const uint64_t address = fields.column("Address");
  for (size_t row = 0; row < fields.capacity() && fields.word(row, owner) != 0; ++row) {
    const bool absolute = static_cast<uint32_t>(fields.word(row, is_static)) != 0;
    values_.emplace(fields.text(row, owner) + "::" + fields.text(row, field),
                    fields.word(row, absolute ? address : offset));
  }

  ExportedTable types(memory, libjvm, "Type");
  const uint64_t type = types.column("TypeName");
  const uint64_t size = types.column("Size");
  for (size_t row = 0; row < types.capacity() && types.word(row, type) != 0; ++row) {
    values_.emplace(types.text(row, type), types.word(row, size));
  }
}

uint64_t VmStructs::find(std::initializer_list<std::string_view> alternatives) const {
  for (const std::string_view name : alternatives) {
    if (const auto found = values_.find(std::string(name)); found != values_.end()) {
      return found->second;
    }
  }
  return 0;
}

uint64_t VmStructs::need(std::initializer_list<std::string_view> alternatives) {
  const auto is_known = [&](std::string_view name) { return has(std::string(name)); };
  if (lacking_.empty() && std::ranges::none_of(alternatives, is_known)) {
    lacking_ = *alternatives.begin();
  }
  return find(alternatives);
}

}  // namespace hotstack::hotspot
