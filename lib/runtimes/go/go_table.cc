#include "runtimes/go/go_table.h"

#include <elf.h>

#include <bit>

#include "arch/byte_reader.h"
#include "arch/machine.h"

namespace hotstack {
namespace {

// The magic number and two zeros. The least size of an instruction and that of a pointer follow.
constexpr std::string_view kGo116Start("\xfa\xff\xff\xff\0\0", 6);
constexpr std::string_view kGo118Start("\xf0\xff\xff\xff\0\0", 6);
constexpr std::string_view kGo120Start("\xf1\xff\xff\xff\0\0", 6);

// The runtime's `moduledata`, which begins with pointers to the table and to its names.
class GoModuleData {
 public:
  // Its fields that we need, counted in words.
  static constexpr size_t kText = 22;
  // `gofunc` moves as fields are added: it is word 38 in Go 1.18, 40 in 1.20 and 43 in 1.27.
  static constexpr size_t kFirstFunctionData = 38;
  static constexpr size_t kLastFunctionData = 55;

  GoModuleData(const ElfFile& file, uint64_t table, uint64_t names) : file_(file) {
    const auto try_at = [&](uint64_t address) {
      if (pointer_at(address + 8) == names) address_ = address;
    };
    for (const Section& data : file.sections()) {
      const bool candidate = data.name == ".go.module" || data.name == ".noptrdata" ||
                             (file.has_stand_in_sections() && data.name == ".data");
      if (!candidate) continue;
      for (ByteReader reader(data.bytes); !reader.empty() && address_ == 0;) {
        const uint64_t address = data.range.end - reader.rest().size();
        if (file.linked_address(reader.u64()) == table) try_at(address);
      }
    }
    if (address_ != 0) return;
    if (const auto entry = find_relocation([&](const Elf64_Rela& candidate) {
          return static_cast<uint64_t>(candidate.r_addend) == table;
        })) {
      try_at(entry->r_offset);
    }
  }

  uint64_t field(size_t word) const { return address_ != 0 ? pointer_at(address_ + 8 * word) : 0; }

 private:
  template <class Predicate>
  std::optional<Elf64_Rela> find_relocation(Predicate&& wanted) const {
    for (const Section& section : file_.sections()) {
      if (section.type != SHT_RELA) continue;
      for (ByteReader reader(section.bytes); !reader.empty();) {
        const auto entry = reader.read<Elf64_Rela>();
        if (ELF64_R_TYPE(entry.r_info) == kRelativeRelocation && wanted(entry)) return entry;
      }
    }
    return std::nullopt;
  }

  // In a position-independent file, some linkers put a pointer's value in its relocation only.
  uint64_t pointer_at(uint64_t address) const {
    const uint64_t stored = ByteReader(file_.bytes_at(address, 8)).u64();
    if (stored != 0) return file_.linked_address(stored);
    const auto entry =
        find_relocation([&](const Elf64_Rela& candidate) { return candidate.r_offset == address; });
    return entry ? entry->r_addend : 0;
  }

  const ElfFile& file_;
  uint64_t address_ = 0;
};

FrameShape::Role role_of(std::string_view function, uint8_t flags) {
  using enum FrameShape::Role;
  constexpr uint8_t kTopFrame = 1;
  constexpr uint8_t kWritesStackPointer = 2;
  // These leave their goroutine for good: it may be running elsewhere by now.
  if (function == "runtime.mcall" || function == "runtime.morestack") return outermost;
  if (function == "runtime.asyncPreempt" || function == "runtime.sigpanic") return injected;
  // The first is flagged because Go itself cannot go through the kernel's signal frame; the second
  // changes stacks in the new thread only, below its outermost frame.
  if (function == "runtime.sigtramp" || function == "runtime.clone") return ordinary;
  // Go 1.16 has no flags.
  if (function == "runtime.goexit" || function == "runtime.rt0_go") return outermost;
  if (function == "runtime.systemstack" || function == "runtime.asmcgocall" ||
      function == "runtime.nanotime1" || function == "runtime.walltime1" ||
      function == "runtime.walltime") {
    return switches_stack;
  }
  if ((flags & kTopFrame) != 0) return outermost;
  return (flags & kWritesStackPointer) != 0 ? switches_stack : ordinary;
}

}  // namespace

// The runtime's `_func`. A series gives a value for each instruction of the function.
struct GoTable::Function {
  uint64_t offset = 0;  // of the address asked for, from the function's start
  uint32_t name = 0;
  uint32_t size_series = 0;
  uint32_t file_series = 0;
  uint32_t line_series = 0;
  uint32_t inline_series = 0;
  uint32_t first_file = 0;
  uint64_t inline_tree = 0;  // its address, if that is known
  uint8_t flags = 0;
};

bool GoTable::is_go(const ElfFile& file) {
  if (file.has_stand_in_sections()) {
    return std::ranges::any_of(file.sections(), [](const Section& section) {
      return section.name == ".data" &&
             section.bytes.find("\xff Go buildinf:") != std::string_view::npos;
    });
  }
  return file.section(".go.buildinfo") != nullptr || file.section(".gopclntab") != nullptr;
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  if (!is_go(file)) return std::nullopt;
  GoTable table(file);
  const auto search = [&](const Section& section) {
    for (size_t at = -section.range.start % 8; at < section.bytes.size(); at += 8) {
      if (table.read_header(section.bytes.substr(at), section.range.start + at)) return true;
    }
    return false;
  };
  if (file.has_stand_in_sections() && std::ranges::any_of(file.sections(), search)) return table;
  // A C linker merges the table of a position-independent program into .data.rel.ro.
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
    const Section* section = file.section(name);
    if (section != nullptr && search(*section)) return table;
  }
  return std::nullopt;
}

bool GoTable::read_header(std::string_view table, uint64_t address) {
  if (ByteReader sizes(table, 6); sizes.u8() != kInstructionAlignment || sizes.u8() != kSlotSize)
    return false;
  if (table.starts_with(kGo120Start)) {
    layout_ = Layout::go120;
  } else if (table.starts_with(kGo118Start)) {
    layout_ = Layout::go118;
  } else if (table.starts_with(kGo116Start)) {
    layout_ = Layout::go116;
  } else {
    return false;
  }
  ByteReader header(table, 8);
  count_ = header.u64();
  header.u64();  // the number of files
  text_ = layout_ == Layout::go116 ? 0 : file_->linked_address(header.u64());
  for (std::string_view* part : {&names_, &unit_files_, &files_, &series_, &functions_}) {
    *part = slice(table, header.u64());
    if (part->empty()) return false;
  }
  if (count_ == 0 || count_ >= functions_.size() / 8) return false;
  if (layout_ == Layout::go116) return file_->is_code(start_of(0));
  const GoModuleData module(*file_, address, address + (names_.data() - table.data()));
  if (text_ == 0) text_ = module.field(GoModuleData::kText);
  if (!file_->is_code(text_)) return false;
  for (size_t word = GoModuleData::kFirstFunctionData; word <= GoModuleData::kLastFunctionData;
       ++word) {
    function_data_ = module.field(word);
    if (inline_trees_are_sound()) return true;
  }
  function_data_ = 0;
  return true;
}

// Each entry of a tree has the start of a name, and a place within its function.
bool GoTable::inline_trees_are_sound() const {
  constexpr uint64_t kMostFunctions = 1000;
  constexpr int kTrees = 16;
  int sound = 0;
  for (uint64_t i = 0; i < std::min(count_, kMostFunctions) && sound < kTrees; ++i) {
    const auto function = function_at(start_of(i));
    if (!function || function->inline_tree == 0) continue;
    const auto call = inlined_call(*function, 0);
    if (!call || call->name == 0 || call->name >= names_.size() || names_[call->name - 1] != '\0' ||
        call->offset >= start_of(i + 1) - start_of(i)) {
      return false;
    }
    ++sound;
  }
  return sound > 0;
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call(const Function& function,
                                                          uint32_t number) const {
  if (function.inline_tree == 0) return std::nullopt;
  const uint64_t size = layout_ == Layout::go120 ? 16 : 20;
  ByteReader entry(file_->bytes_at(function.inline_tree + number * size, size),
                   layout_ == Layout::go120 ? 4 : 12);
  const InlinedCall call{entry.u32(), entry.u32()};
  return entry.ok() ? std::optional(call) : std::nullopt;
}

// The list has pairs of a function's start and its record's place, and then the end of the last
// function. Go 1.18 turned its pointers, and those of the records, into offsets of half the size.
uint64_t GoTable::start_of(uint64_t number) const {
  return layout_ == Layout::go116 ? file_->linked_address(ByteReader(functions_, 16 * number).u64())
                                  : text_ + ByteReader(functions_, 8 * number).u32();
}

std::optional<GoTable::Function> GoTable::function_at(uint64_t address) const {
  constexpr uint32_t kInlineSeries = 2;  // PCDATA_InlTreeIndex
  constexpr uint32_t kInlineTree = 3;    // FUNCDATA_InlTree
  const uint64_t width = layout_ == Layout::go116 ? 8 : 4;
  if (address < start_of(0) || address >= start_of(count_)) return std::nullopt;
  uint64_t number = 0;
  for (uint64_t step = std::bit_floor(count_); step > 0; step /= 2) {
    if (number + step < count_ && start_of(number + step) <= address) number += step;
  }

  ByteReader record(functions_, ByteReader(functions_, (2 * number + 1) * width).u32());
  Function function{.offset = address - start_of(number)};
  record.take(width);  // its start again
  function.name = record.u32();
  record.take(8);  // the size of its arguments, and where it returns after a deferred call
  function.size_series = record.u32();
  function.file_series = record.u32();
  function.line_series = record.u32();
  const uint64_t series_count = record.u32();
  function.first_file = record.u32();
  record.take(layout_ == Layout::go120 ? 5 : 1);  // its first line, and its role in the runtime
  function.flags = record.u8();
  record.take(1);
  const uint8_t data_count = record.u8();
  function.inline_series = ByteReader(record.take(4 * series_count), 4 * kInlineSeries).u32();
  if (data_count > kInlineTree && layout_ == Layout::go116) {
    // 44 bytes and the series come before these pointers, which are aligned.
    const uint64_t padding = series_count % 2 == 0 ? 4 : 0;
    function.inline_tree =
        file_->linked_address(ByteReader(record.rest(), padding + 8 * kInlineTree).u64());
  } else if (data_count > kInlineTree && function_data_ != 0) {
    const uint32_t tree = ByteReader(record.rest(), 4 * kInlineTree).u32();
    if (tree != UINT32_MAX) function.inline_tree = function_data_ + tree;
  }
  return record.ok() ? std::optional(function) : std::nullopt;
}

// A series is pairs of a change in the value, zigzag-coded, and the bytes for which it then holds.
std::optional<uint32_t> GoTable::value_at(uint32_t series, uint64_t offset) const {
  if (series == 0) return std::nullopt;
  ByteReader reader(series_, series);
  uint32_t value = UINT32_MAX;
  for (uint64_t end = 0; end <= offset;) {
    const uint32_t change = reader.uleb();
    if (!reader.ok() || (change == 0 && end > 0)) return std::nullopt;
    value += (change >> 1) ^ -(change & 1);
    end += reader.uleb() * kInstructionAlignment;
  }
  return value == UINT32_MAX ? std::nullopt : std::optional(value);
}

std::vector<SourceFrame> GoTable::frames_at(uint64_t address) const {
  constexpr size_t kDeepestInlining = 256;
  const auto function = function_at(address);
  if (!function) return {};
  std::vector<SourceFrame> frames;
  for (uint64_t offset = function->offset;;) {
    SourceFrame& frame = frames.emplace_back();
    frame.line = value_at(function->line_series, offset).value_or(0);
    if (const auto file = value_at(function->file_series, offset)) {
      ByteReader place(unit_files_, 4 * (uint64_t{function->first_file} + *file));
      frame.file = text_at(files_, place.u32());
    }
    const auto number = value_at(function->inline_series, offset);
    const auto call = number ? inlined_call(*function, *number) : std::nullopt;
    const bool last = !call || frames.size() == kDeepestInlining;
    if (number && last) frame = {};  // the line is that of a callee whose name cannot be had
    frame.function = text_at(names_, last ? function->name : call->name);
    if (last) return frames;
    offset = call->offset;
  }
}

std::optional<FileRange> GoTable::function_named(std::string_view name) const {
  for (uint64_t i = 0; i < count_; ++i) {
    const auto function = function_at(start_of(i));
    if (function && text_at(names_, function->name) == name)
      return {{start_of(i), start_of(i + 1)}};
  }
  return std::nullopt;
}

std::optional<FrameShape> GoTable::shape_at(uint64_t address) const {
  const auto function = function_at(address);
  const auto size = function ? value_at(function->size_series, function->offset) : std::nullopt;
  if (!size) return std::nullopt;
  return FrameShape{*size, role_of(text_at(names_, function->name), function->flags),
                    function->offset};
}

}  // namespace hotstack
