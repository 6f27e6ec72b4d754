#include "elf/unwind_table.h"

#include <elfutils/libdw.h>

#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "elf/dwarf_handle.h"
#include "elf/dwarf_sections.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

// DWARF numbers the general registers from 0, and gives the return address the next column.
constexpr int kGeneralRegisters = 16;

DwarfExpression to_expression(const Dwarf_Op* ops, size_t count) {
  std::vector<DwarfExpression::Operation> operations;
  operations.reserve(count);
  for (const Dwarf_Op& op : std::span(ops, count)) {
    operations.push_back({op.atom, op.number, op.number2, op.offset});
  }
  return DwarfExpression(std::move(operations));
}

std::optional<UnwindRule> decode_row(Dwarf_Frame* row) {
  UnwindRule rule;
  const int return_column = dwarf_frame_info(row, nullptr, nullptr, &rule.signal_frame);
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(row, return_column, storage.data(), &ops, &count) != 0) {
    return std::nullopt;
  }
  // With no operations, libdw gives `storage` for "undefined" and null for "same value".
  rule.outermost = count == 0 && ops != nullptr;
  rule.return_address = to_expression(ops, count);

  if (dwarf_frame_cfa(row, &ops, &count) != 0) return std::nullopt;
  rule.cfa = to_expression(ops, count);

  // Registers without operations are left to the calling convention, since libdw's defaults for
  // x86-64 call an untouched rbx undefined.
  for (int number = 0; number < kGeneralRegisters; ++number) {
    if (dwarf_frame_register(row, number, storage.data(), &ops, &count) == 0 && count > 0) {
      rule.saved.push_back({static_cast<unsigned>(number), to_expression(ops, count)});
    }
  }
  return rule;
}

}  // namespace

// Only this one section is read, so that unwinding never waits for the rest of the DWARF.
struct UnwindTable::DebugFrame {
  explicit DebugFrame(const ElfFile& file)
      : sections(file),
        dwarf({{"frame",
                may_spend_memory(sections.memory_for("frame")) ? sections.get("frame") : ""}}) {}

  DwarfSections sections;
  DwarfHandle dwarf;
};

UnwindTable::UnwindTable(const ElfFile& file, DebugFileFinder find_debug_file)
    : file_(file),
      find_debug_file_(std::move(find_debug_file)),
      eh_frame_(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end) {}

UnwindTable::~UnwindTable() = default;

bool UnwindTable::has_debug_frame(const ElfFile& file) { return DwarfSections(file).has("frame"); }

const UnwindRule* UnwindTable::rule_at(uint64_t address) {
  if (const UnwindRule* rule = look_up(eh_frame_.get(), address)) return rule;
  if (!debug_frame_) {
    if (!has_debug_frame(file_) && find_debug_file_) debug_file_ = find_debug_file_();
    debug_frame_ = std::make_unique<DebugFrame>(debug_file_ ? *debug_file_ : file_);
  }
  return look_up(dwarf_getcfi(debug_frame_->dwarf.get()), address);
}

const UnwindRule* UnwindTable::look_up(Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* found = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &found) != 0) return nullptr;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> row(found, std::free);

  // A row is known by its end: the start that libdw gives is too low after DW_CFA_restore_state.
  Dwarf_Addr end = 0;
  dwarf_frame_info(row.get(), nullptr, &end, nullptr);
  const auto [entry, fresh] = rows_by_end_.try_emplace(end);
  if (fresh) entry->second = decode_row(row.get());
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace hotstack
