#include "elf/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <elfutils/version.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <unordered_map>
#include <utility>

#include "elf/dwarf/dwarf_handle.h"
#include "elf/dwarf/dwarf_sections.h"
#include "elf/dwfl_module.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

std::optional<UnwindRule::Offset> register_offset(const Dwarf_Op& op) {
  if (op.atom == DW_OP_bregx) return {{unsigned(op.number), int64_t(op.number2)}};
  if (op.atom < DW_OP_breg0 || op.atom > DW_OP_breg31) return std::nullopt;
  return {{unsigned(op.atom - DW_OP_breg0), int64_t(op.number)}};
}

std::optional<uint64_t> register_in(Dwfl_Frame* frame, unsigned number) {
#if _ELFUTILS_PREREQ(0, 188)
  Dwarf_Word value = 0;
  return dwfl_frame_reg(frame, number, &value) == 0 ? std::optional(value) : std::nullopt;
#else
  // Versions 0.186 and 0.187 have no call for this. Their frames have a bit for each register that
  // is known in the fifth word, and the values from the eighth on.
  const auto* words = reinterpret_cast<const uint64_t*>(frame);
  return (words[4] >> number & 1) != 0 ? std::optional(words[7 + number]) : std::nullopt;
#endif
}

// All of a rule but `apply`.
std::optional<UnwindRule> describe_row(Dwarf_Frame* row) {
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

  if (dwarf_frame_cfa(row, &ops, &count) != 0) return std::nullopt;
  if (count == 1) rule.cfa = register_offset(ops[0]);
  rule.needs_frame_pointer = std::ranges::any_of(std::span(ops, count), [](const Dwarf_Op& op) {
    const auto offset = register_offset(op);
    return offset && offset->from == kFramePointer;
  });

  for (unsigned number = 0; number < kRegisterCount; ++number) {
    if (dwarf_frame_register(row, int(number), storage.data(), &ops, &count) != 0 || count == 0) {
      continue;
    }
    rule.saved |= uint64_t{1} << number;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
      continue;
    const auto slot = static_cast<int64_t>(ops[1].number);
    rule.lowest_slot = std::min(rule.lowest_slot, slot);
    if (number == kFramePointer) rule.fp_slot = slot;
    if (number == kLinkRegister) rule.link_slot = slot;
  }
  return rule;
}

}  // namespace

// libdwfl has no single step. So each step is a thread of its own, which begins with the registers
// of one frame and is given up at its second. It is entered only where the table has a row, since
// libdwfl would otherwise follow frame pointers without saying so.
class UnwindTable::Unwinder {
 public:
  using TableGetter = Dwarf_CFI* (*)(Dwfl_Module*, Dwarf_Addr* bias);

  Unwinder(const ElfFile& file, TableGetter get_table) : module_(file) {
    static const Dwfl_Thread_Callbacks callbacks{.next_thread = [](auto...) { return 0; },
                                                 .get_thread = [](auto...) { return true; },
                                                 .memory_read = read_word,
                                                 .set_initial_registers = begin_step};
    table_ = get_table(module_.get(), &bias_);
    if (table_ != nullptr &&
        !dwfl_attach_state(module_.session(), nullptr, 1, &callbacks, nullptr)) {
      table_ = nullptr;
    }
  }

  const UnwindRule* rule_at(uint64_t address) {
    Dwarf_Frame* found = nullptr;
    if (table_ == nullptr || dwarf_cfi_addrframe(table_, address, &found) != 0) return nullptr;
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> row(found, std::free);

    // A row is known by its end: the start that libdw gives is too low after DW_CFA_restore_state.
    Dwarf_Addr end = 0;
    dwarf_frame_info(row.get(), nullptr, &end, nullptr);
    const auto [entry, fresh] = rows_by_end_.try_emplace(end);
    std::optional<UnwindRule>& rule = entry->second;
    if (fresh) rule = describe_row(row.get());
    if (!rule) return nullptr;
    if (fresh)
      rule->apply = [this, address](const auto&... with) { return step(address, with...); };
    return &*rule;
  }

 private:
  struct StepUnderWay {
    uint64_t address;
    const Registers& registers;
    const WordReader& read;
    int frames = 0;
    std::optional<Registers> caller;
  };

  std::optional<Registers> step(uint64_t address, const Registers& registers,
                                const WordReader& read) {
    StepUnderWay step{address + bias_, registers, read};
    current_ = &step;
    dwfl_getthread_frames(module_.session(), 1, take_frame, nullptr);
    current_ = nullptr;
    return step.caller;
  }

  static bool begin_step(Dwfl_Thread* thread, void* /*unused*/) {
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if (const auto value = current_->registers.get(number)) {
        dwfl_thread_state_registers(thread, int(number), 1, &*value);
      }
    }
    dwfl_thread_state_register_pc(thread, current_->address);
    return true;
  }

  static bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* result,
                        void* /*unused*/) {
    const auto word = current_->read({address});
    *result = word.value_or(0);
    return word.has_value();
  }

  static int take_frame(Dwfl_Frame* frame, void* /*unused*/) {
    if (current_->frames++ == 0) return DWARF_CB_OK;
    Registers& caller = current_->caller.emplace();
    for (unsigned number = 0; number < kRegisterCount; ++number)
      caller.set(number, register_in(frame, number));
    // Asked whether the frame is an activation, libdwfl would unwind one further.
    if (Dwarf_Addr pc = 0; dwfl_frame_pc(frame, &pc, nullptr)) caller.set(kProgramCounter, pc);
    return DWARF_CB_ABORT;
  }

  static inline thread_local StepUnderWay* current_ = nullptr;

  DwflModule module_;
  Dwarf_CFI* table_ = nullptr;
  Dwarf_Addr bias_ = 0;
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rows_by_end_;
};

// libdwfl is shown only this one section, so that unwinding never waits for the rest of the DWARF.
struct UnwindTable::DebugFrame {
  explicit DebugFrame(const ElfFile& file)
      : sections(file),
        part(select_dwarf(
            {{"frame",
              may_spend_memory(sections.memory_for("frame")) ? sections.get("frame") : ""}})),
        unwinder(*part, dwfl_module_dwarf_cfi) {}

  DwarfSections sections;
  std::unique_ptr<ElfFile> part;
  Unwinder unwinder;
};

UnwindTable::UnwindTable(const ElfFile& file, DebugFileFinder find_debug_file)
    : file_(file),
      find_debug_file_(std::move(find_debug_file)),
      eh_frame_(std::make_unique<Unwinder>(file, dwfl_module_eh_cfi)) {}

UnwindTable::~UnwindTable() = default;

bool UnwindTable::has_debug_frame(const ElfFile& file) { return DwarfSections(file).has("frame"); }

const UnwindRule* UnwindTable::rule_at(uint64_t address) {
  if (const UnwindRule* rule = eh_frame_->rule_at(address)) return rule;
  if (!debug_frame_) {
    if (!has_debug_frame(file_) && find_debug_file_) debug_file_ = find_debug_file_();
    debug_frame_ = std::make_unique<DebugFrame>(debug_file_ ? *debug_file_ : file_);
  }
  return debug_frame_->unwinder.rule_at(address);
}

}  // namespace hotstack
