#include "elf/dwarf/debug_info.h"

#include <elfutils/libdwfl.h>

#include <array>
#include <optional>
#include <unordered_map>
#include <utility>

#include "arch/byte_reader.h"
#include "elf/dwarf/die_names.h"
#include "elf/dwarf/dwarf_handle.h"
#include "elf/dwarf/inline_search.h"
#include "elf/dwarf/line_table.h"
#include "elf/dwarf/members.h"
#include "elf/dwarf/split_unit.h"
#include "elf/dwarf/unit_scopes.h"
#include "elf/dwarf/values/declaration_reader.h"
#include "elf/dwfl_module.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

// Not the locations of variables, nor macros, which are about a third of all debug information.
constexpr std::array kSectionsOfDies = {"info", "abbrev", "str",      "str_offsets", "line_str",
                                        "addr", "ranges", "rnglists", "line"};

DwarfHandle open_dies(DwarfSections& sections) {
  std::vector<DwarfHandle::Part> parts;
  parts.reserve(kSectionsOfDies.size());
  for (const char* name : kSectionsOfDies) parts.push_back({name, sections.get(name)});
  return DwarfHandle(parts);
}

// Its scopes and lines, by the length with which its header begins.
uint64_t memory_for_unit(Dwarf_Die root) {
  const char* header = static_cast<const char*>(root.addr) - dwarf_cuoffset(&root);
  ByteReader reader(std::string_view(header, dwarf_cuoffset(&root)));
  const uint32_t length = reader.u32();
  return 2 * (length == UINT32_MAX ? reader.u64() : length);
}

// GCC splits a function and inlines the rest back into it, as if called from its own first line.
bool is_own_part(Dwarf_Die inlined, Dwarf_Die around) {
  const auto function = die_reference(inlined, DW_AT_abstract_origin);
  const auto caller = die_reference(around, DW_AT_abstract_origin);
  if (!function || !caller || function->addr != caller->addr) return false;
  const auto line = die_number(*function, DW_AT_decl_line);
  const auto column = die_number(*function, DW_AT_decl_column);
  return line && column && die_number(inlined, DW_AT_call_line) == line &&
         die_number(inlined, DW_AT_call_column) == column;
}

}  // namespace

class DebugInfo::Reader {
 public:
  Reader(const ElfFile& file, const ElfFile* supplement, SplitFileFinder find_split);

  std::vector<SourceFrame> frames_at(uint64_t address);
  bool mentions(std::string_view text);
  // Until `visit` returns false.
  void for_each_unit(const std::function<bool(Dwarf_Die)>& visit);
  std::optional<Dwarf_Die> variable_at(uint64_t address, bool in_any_unit);
  values::Declarations* declarations_at(uint64_t address);
  const values::Type* type_of(Dwarf_Die variable) { return types_.type_of(variable); }
  bool damaged() const { return damaged_ || sections_.damaged(); }

 private:
  struct Unit {
    std::unique_ptr<SplitUnit> split;
    std::optional<UnitScopes> scopes;
    std::optional<LineTable> lines;
  };

  void attach(const ElfFile& supplement);
  void index_units();
  Unit& unit_of(Dwarf_Die root);
  std::unique_ptr<SplitUnit> find_split_part(Dwarf_Die root);
  std::optional<values::LocationLists> location_lists_of(Dwarf_Die root, const SplitUnit* split);

  const ElfFile& file_;
  SplitFileFinder find_split_;
  std::optional<DwarfSections> supplement_sections_;
  std::optional<DwarfHandle> supplement_;
  DwarfSections sections_;
  DwarfHandle dwarf_;
  RangeIndex<Dwarf_Die> roots_;
  std::unordered_map<void*, Unit> units_;
  DieNames names_;
  values::TypeTable types_{names_};
  std::unordered_map<uint64_t, values::Declarations> declarations_;
  bool damaged_ = false;
};

DebugInfo::Reader::Reader(const ElfFile& file, const ElfFile* supplement,
                          SplitFileFinder find_split)
    : file_(file),
      find_split_(std::move(find_split)),
      sections_(file),
      dwarf_(open_dies(sections_)) {
  damaged_ = dwarf_.get() == nullptr;
  if (damaged_) return;
  if (supplement != nullptr) attach(*supplement);
  index_units();
}

void DebugInfo::Reader::attach(const ElfFile& supplement) {
  DwarfSections& sections = supplement_sections_.emplace(supplement);
  // A supplement may hold nothing but strings, which libdw does not take for DWARF.
  Dwarf* dwarf = sections.has("info") ? supplement_.emplace(open_dies(sections)).get()
                                      : supplement_
                                            .emplace(std::vector<DwarfHandle::Part>{
                                                {"str", sections.get("str")}, {"line", "none"}})
                                            .get();
  if (dwarf != nullptr) dwarf_setalt(dwarf_.get(), dwarf);
  damaged_ = dwarf == nullptr || sections.damaged();
}

void DebugInfo::Reader::index_units() {
  std::vector<FileRange> ranges;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  int status = 0;
  while ((status = dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr)) ==
         0) {
    const int tag = root.addr != nullptr ? dwarf_tag(&root) : 0;
    damaged_ = damaged_ || tag == 0;
    if (tag != DW_TAG_compile_unit && tag != DW_TAG_skeleton_unit) continue;
    ranges.clear();
    read_die_ranges(root, ranges);
    for (const FileRange range : ranges) {
      if (file_.is_code(range.start)) roots_.add(range, root);
    }
  }
  damaged_ = damaged_ || status < 0 || unit == nullptr;
  // Every unit that uses an inline function may claim it. The linker kept the first one's.
  roots_.sort();
}

std::unique_ptr<SplitUnit> DebugInfo::Reader::find_split_part(Dwarf_Die root) {
  SplitUnitLink link{std::string(die_text(root, DW_AT_dwo_name)),
                     std::string(die_text(root, DW_AT_comp_dir))};
  if (link.path.empty()) link.path = die_text(root, DW_AT_GNU_dwo_name);
  if (link.path.empty() || !find_split_) return nullptr;
  dwarf_cu_info(root.cu, nullptr, nullptr, nullptr, nullptr, &link.id, nullptr, nullptr);
  std::unique_ptr<SplitUnit> split;
  find_split_(link, [&](const std::shared_ptr<SplitFile>& file) {
    split = SplitUnit::open(file, link.id, root, sections_);
    return split != nullptr;
  });
  return split;
}

DebugInfo::Reader::Unit& DebugInfo::Reader::unit_of(Dwarf_Die root) {
  Unit& unit = units_[root.addr];
  if (unit.scopes) return unit;
  unit.split = find_split_part(root);
  if (const SplitUnit* split = unit.split.get()) {
    unit.scopes.emplace(file_, split->root(), std::bind_front(&SplitUnit::read_ranges, split));
  } else {
    unit.scopes.emplace(file_, root, read_die_ranges);
  }
  if (const auto offset = die_number(root, DW_AT_stmt_list)) {
    unit.lines.emplace(file_, sections_, *offset, die_text(root, DW_AT_comp_dir));
  }
  return unit;
}

std::vector<SourceFrame> DebugInfo::Reader::frames_at(uint64_t address) {
  const Dwarf_Die* root = roots_.find(address);
  if (root == nullptr) return {};
  if (!units_.contains(root->addr) && !may_spend_memory(memory_for_unit(*root))) return {};
  Unit& unit = unit_of(*root);
  const auto place = [&](uint64_t file, uint64_t line) {
    return SourceFrame{.file = unit.lines ? unit.lines->path_of(file) : "",
                       .line = static_cast<uint32_t>(line)};
  };

  const auto row = unit.lines ? unit.lines->row_at(address) : std::nullopt;
  std::vector<SourceFrame> frames{row ? place(row->file, row->line) : SourceFrame{}};
  for (auto scopes = unit.scopes->scopes_at(address); !scopes.empty(); scopes.pop_back()) {
    frames.back().function = names_.name_of(scopes.back());
    if (scopes.size() == 1) break;
    if (is_own_part(scopes.back(), scopes[scopes.size() - 2])) continue;
    frames.push_back(place(die_number(scopes.back(), DW_AT_call_file).value_or(UINT64_MAX),
                           die_number(scopes.back(), DW_AT_call_line).value_or(0)));
  }
  damaged_ = damaged_ || unit.scopes->damaged() || (unit.lines && unit.lines->damaged());
  return frames;
}

std::optional<values::LocationLists> DebugInfo::Reader::location_lists_of(Dwarf_Die root,
                                                                          const SplitUnit* split) {
  values::LocationLists lists{.split = split != nullptr};
  dwarf_cu_info(root.cu, &lists.version, nullptr, nullptr, nullptr, nullptr, nullptr,
                &lists.offset_size);
  dwarf_lowpc(&root, &lists.base_address);
  lists.addresses = slice(sections_.get("addr"), written_offset(root, DW_AT_addr_base) +
                                                     written_offset(root, DW_AT_GNU_addr_base));
  if (split != nullptr) {
    lists.section = split->location_lists();
    lists.index_base = lists.offset_size == 8 ? 20 : 12;
    return lists;
  }
  const char* name = lists.version >= 5 ? "loclists" : "loc";
  if (declarations_.empty() && !may_spend_memory(sections_.memory_for(name))) return std::nullopt;
  lists.section = sections_.get(name);
  lists.index_base = written_offset(root, DW_AT_loclists_base);
  return lists;
}

values::Declarations* DebugInfo::Reader::declarations_at(uint64_t address) {
  if (const auto known = declarations_.find(address); known != declarations_.end())
    return &known->second;
  const std::vector<SourceFrame> frames = frames_at(address);
  if (frames.empty()) return nullptr;
  const Dwarf_Die root = *roots_.find(address);
  Unit& unit = unit_of(root);
  std::vector<Dwarf_Die> scopes = unit.scopes->scopes_at(address);
  const SplitUnit* split = unit.split.get();
  const auto lists = scopes.empty() ? std::nullopt : location_lists_of(root, split);
  if (!lists) return nullptr;
  const values::DeclarationReader reader{address, split != nullptr ? split->root() : root,
                                         unit.scopes->range_reader(), *lists, types_};
  values::Declarations found = reader.read_function(scopes[0]);
  // Its first line is where a function makes its frame, and stores its arguments there.
  const auto row = unit.lines ? unit.lines->row_at(address) : std::nullopt;
  found.in_prologue = row && row->address <= found.entry && found.entry <= address;

  for (bool is_rest = false; !scopes.empty(); scopes.pop_back()) {
    if (!is_rest) {
      const SourceFrame& frame = frames.at(found.scopes.size());
      found.scopes.push_back({frame.function, reader.read_variables(scopes.back(), frame.line)});
    }
    is_rest = scopes.size() > 1 && is_own_part(scopes.back(), scopes[scopes.size() - 2]);
  }
  return &(declarations_[address] = std::move(found));
}

std::optional<Dwarf_Die> DebugInfo::Reader::variable_at(uint64_t address, bool in_any_unit) {
  constexpr size_t kSmallInfo = 8 << 20;
  const bool is_small = in_any_unit || sections_.get("info").size() <= kSmallInfo;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    if (root.addr == nullptr || !(is_small || units_.contains(root.addr))) continue;
    if (const auto variable = variable_die_at(root, address)) return variable;
  }
  return std::nullopt;
}

// Split units and supplements have strings of their own.
bool DebugInfo::Reader::mentions(std::string_view text) {
  return supplement_ || sections_.has("addr") || sections_.get("str").find(text) != text.npos ||
         sections_.get("info").find(text) != text.npos;
}

void DebugInfo::Reader::for_each_unit(const std::function<bool(Dwarf_Die)>& visit) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    if (root.addr == nullptr) continue;
    const bool is_split =
        dwarf_hasattr(&root, DW_AT_dwo_name) != 0 || dwarf_hasattr(&root, DW_AT_GNU_dwo_name) != 0;
    const SplitUnit* split = is_split ? unit_of(root).split.get() : nullptr;
    if (!visit(split != nullptr ? split->root() : root)) return;
  }
}

InlinedCalls DebugInfo::find_inlined(std::string_view identifier, const NameTest& is_wanted,
                                     Instant deadline) {
  if (!reader_->mentions(identifier)) return {};
  InlineSearch search(identifier, is_wanted);
  reader_->for_each_unit([&](Dwarf_Die root) {
    search.go_through(root);
    return Clock::now() < deadline;
  });
  return std::move(search).finish();
}

MemberPlace DebugInfo::find_member(uint64_t variable, std::string_view path, Instant deadline) {
  std::optional<Dwarf_Die> die;
  reader_->for_each_unit([&](Dwarf_Die root) {
    die = variable_die_at(root, variable);
    return !die && Clock::now() < deadline;
  });
  return die ? member_place(*die, path) : MemberPlace{};
}

DebugInfo::DebugInfo(const ElfFile& file, const ElfFile* supplement, SplitFileFinder find_split) {
  // This does for a JIT compiler's object what a linker would, in place.
  Dwarf_Addr bias = 0;
  if (file.relocatable() && file.is_copy()) dwfl_module_getdwarf(DwflModule(file).get(), &bias);
  reader_ = std::make_unique<Reader>(file, supplement, std::move(find_split));
}

DebugInfo::~DebugInfo() = default;

uint64_t DebugInfo::memory_for(const ElfFile& file, const ElfFile* supplement) {
  DwarfSections sections(file);
  uint64_t total = supplement != nullptr ? memory_for(*supplement, nullptr) : 0;
  for (const char* name : kSectionsOfDies) total += sections.memory_for(name);
  // libdw keeps a few kilobytes for each unit, and each has its own abbreviations.
  const uint64_t abbreviations = sections.memory_for("abbrev");
  return total + 2 * (abbreviations > 0 ? abbreviations : sections.get("abbrev").size());
}

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t address) {
  return reader_->frames_at(address);
}

std::optional<std::string> DebugInfo::member_at(uint64_t variable, uint64_t offset,
                                                uint64_t smallest) {
  const auto die = reader_->variable_at(variable, false);
  return die ? member_path(*die, offset, smallest) : std::nullopt;
}

values::Declarations* DebugInfo::declarations_at(uint64_t address) {
  return reader_->declarations_at(address);
}

const values::Type* DebugInfo::type_of_variable(uint64_t address) {
  const auto die = reader_->variable_at(address, true);
  return die ? reader_->type_of(*die) : nullptr;
}

bool DebugInfo::damaged() const { return reader_->damaged(); }

}  // namespace hotstack
