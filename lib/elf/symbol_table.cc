#include "elf/symbol_table.h"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "arch/byte_reader.h"
#include "elf/debug_links.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

// At the peak, while the index is sorted.
constexpr uint64_t kMemoryPerSymbol = 128;
constexpr uint16_t kHiddenVersion = 0x8000;

struct Alias : Symbol {
  uint8_t binding = STB_LOCAL;
  bool outdated = false;  // a version that is kept for old programs only
  uint64_t section_end = 0;

  // Lower is better: read before __read before the local __GI___libc_read; strchr before index.
  auto rank() const {
    return std::tuple(binding == STB_LOCAL, name.find_first_not_of('_'), outdated,
                      binding == STB_WEAK, name.size(), name);
  }
};

struct RawSymbol {
  const char* name = nullptr;
  GElf_Sym entry{};
  uint64_t address = 0;
  GElf_Word section = 0;
  Elf* elf = nullptr;  // the file's, or that of its MiniDebugInfo

  bool defined() const {
    return name != nullptr && section != SHN_UNDEF && section < SHN_LORESERVE;
  }
};

RawSymbol symbol_at(const FileSymbols& symbols, int index) {
  RawSymbol symbol;
  Dwarf_Addr bias = 0;
  symbol.name = dwfl_module_getsym_info(symbols.module.get(), index, &symbol.entry, &symbol.address,
                                        &symbol.section, &symbol.elf, &bias);
  symbol.address -= bias;
  return symbol;
}

std::optional<uint64_t> end_of_section(const ElfFile& file, const RawSymbol& symbol) {
  if (file.has_stand_in_sections()) {
    if (!file.is_code(symbol.address)) return std::nullopt;
    return symbol.address + symbol.entry.st_size;
  }
  GElf_Shdr header;
  if (gelf_getshdr(elf_getscn(symbol.elf, symbol.section), &header) == nullptr) return std::nullopt;
  return header.sh_addr + header.sh_size;
}

// Calls `take` for each function whose range is `wanted`. Those of size 0 have an empty one.
template <class Wanted, class Take>
void read_functions(const FileSymbols& symbols, Wanted&& wanted, Take&& take) {
  const ElfFile& file = *symbols.file;
  const Section* versions = has_full_symbols(file) ? nullptr : file.section(".gnu.version");
  ByteReader version(versions != nullptr ? versions->bytes : "");
  for (int i = 0; i < symbols.count; ++i) {
    const RawSymbol symbol = symbol_at(symbols, i);
    const bool hidden = symbol.elf == file.handle() && (version.u16() & kHiddenVersion) != 0;
    const int type = GELF_ST_TYPE(symbol.entry.st_info);
    const bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    // Of bare labels, only the entry point is known to begin a function.
    const bool sized_or_entry = symbol.entry.st_size > 0 || symbol.address == file.entry();
    if (!symbol.defined() || (!function && (type != STT_NOTYPE || !sized_or_entry))) continue;
    const FileRange range{symbol.address, symbol.address + symbol.entry.st_size};
    const auto binding = static_cast<uint8_t>(GELF_ST_BIND(symbol.entry.st_info));
    if (!wanted(range, binding)) continue;
    const std::optional<uint64_t> end = end_of_section(file, symbol);
    const std::string_view name = symbol.name;
    const size_t at = name.find('@');
    if (!end || name.empty() || at == 0) continue;
    take(Alias{{range, name.substr(0, at)},
               binding,
               hidden || (at != name.npos && name.substr(at, 2) != "@@"),
               *end});
  }
}

size_t count_symbols(const std::vector<FileSymbols>& files) {
  size_t count = 0;
  for (const FileSymbols& file : files) count += file.count;
  return count;
}

std::vector<Alias> all_functions(const std::vector<FileSymbols>& files) {
  std::vector<Alias> all;
  all.reserve(count_symbols(files));
  for (const FileSymbols& file : files) {
    read_functions(
        file, [](FileRange, uint8_t) { return true; },
        [&](const Alias& alias) { all.push_back(alias); });
  }
  return all;
}

// All that give the same answer for `address` as the whole table: those that hold it, the nearest
// below it, which may lack a size, and one local one, which shows that the table is complete.
std::vector<Alias> functions_around(const std::vector<FileSymbols>& files, uint64_t address) {
  std::vector<Alias> around;
  uint64_t nearest = 0;
  std::optional<Alias> local;
  const auto decides = [&](FileRange range) {
    return range.start <= address && (range.start >= nearest || range.end > nearest);
  };
  const auto wanted = [&](FileRange range, uint8_t binding) {
    return decides(range) || (binding == STB_LOCAL && !local);
  };
  const auto take = [&](const Alias& alias) {
    if (alias.binding == STB_LOCAL && !local) local = alias;
    if (!decides(alias.range)) return;
    nearest = std::max(nearest, alias.range.start);
    std::erase_if(around, [&](const Alias& other) { return !decides(other.range); });
    around.push_back(alias);
  };
  for (const FileSymbols& file : files) read_functions(file, wanted, take);
  if (local) around.push_back(*local);
  return around;
}

// Assembly code often gives no sizes. Only where every function is listed, local ones too, can
// such a symbol be taken to reach up to the next.
void extend_unsized(std::vector<Alias>& sorted) {
  uint64_t covered_to = 0;
  for (auto group = sorted.begin(); group != sorted.end();) {
    const uint64_t start = group->range.start;
    auto next = group;
    for (; next != sorted.end() && next->range.start == start; ++next) {
      covered_to = std::max(covered_to, next->range.end);
    }
    const uint64_t limit = next != sorted.end() ? next->range.start : UINT64_MAX;
    if (covered_to <= start) group->range.end = std::min(limit, group->section_end);
    group = next;
  }
}

bool is_internal_c_name(std::string_view name) {
  return name.starts_with('_') && !name.starts_with("_Z") && !name.starts_with("_R") &&
         name.find("_MOD_") == name.npos;
}

// A variable, or a symbol of `other_type`.
std::optional<FileRange> find_defined(const ElfFile& file, std::string_view name, int other_type) {
  const FileSymbols symbols(file);
  // The global ones, which are few and mostly what is sought, come last.
  for (int i = symbols.count - 1; i >= 0; --i) {
    const RawSymbol symbol = symbol_at(symbols, i);
    const int type = GELF_ST_TYPE(symbol.entry.st_info);
    if ((type != STT_OBJECT && type != other_type) || !symbol.defined()) continue;
    // In .symtab, a name may have its version after it.
    if (std::strncmp(symbol.name, name.data(), name.size()) == 0 &&
        (symbol.name[name.size()] == '\0' || symbol.name[name.size()] == '@')) {
      return FileRange{symbol.address, symbol.address + symbol.entry.st_size};
    }
  }
  return std::nullopt;
}

}  // namespace

FileSymbols::FileSymbols(const ElfFile& of, MiniDebugInfo mini) : file(&of), module(of) {
  // libdwfl has no switch for this, and takes a section that is empty for one that is absent.
  if (const Section* packed = of.section(".gnu_debugdata")) {
    Elf_Data* data = elf_getdata(elf_getscn(of.handle(), packed - of.sections().data()), nullptr);
    if (data != nullptr) data->d_size = mini == MiniDebugInfo::read ? packed->bytes.size() : 0;
  }
  count = std::max(dwfl_module_getsymtab(module.get()), 0);
}

SymbolTable::SymbolTable(FileSymbols own, const ElfFile* debug_file) {
  files_.push_back(std::move(own));
  if (debug_file != nullptr) files_.emplace_back(*debug_file);
  indexed_ = may_spend_memory(count_symbols(files_) * kMemoryPerSymbol);
  index(indexed_ ? std::nullopt : std::optional<uint64_t>(0));
}

const Symbol* SymbolTable::find(uint64_t address) const {
  if (!indexed_) index(address);
  return by_address_.find(address);
}

const Symbol* SymbolTable::find_variable(uint64_t address) {
  if (variables_ || !indexed_) return variables_ ? variables_->find(address) : nullptr;
  variables_.emplace();
  for (const FileSymbols& symbols : files_) {
    for (int i = 0; i < symbols.count; ++i) {
      const RawSymbol symbol = symbol_at(symbols, i);
      if (GELF_ST_TYPE(symbol.entry.st_info) != STT_OBJECT || !symbol.defined() ||
          !symbols.file->is_variable(symbol.address)) {
        continue;
      }
      const FileRange range{symbol.address, symbol.address + symbol.entry.st_size};
      const std::string_view name = symbol.name;
      variables_->add(range, {range, name.substr(0, name.find('@'))});
    }
  }
  variables_->sort();
  return variables_->find(address);
}

void SymbolTable::index(std::optional<uint64_t> only_for) const {
  std::vector<Alias> all = only_for ? functions_around(files_, *only_for) : all_functions(files_);
  by_address_ = {};
  std::ranges::sort(all, [](const Alias& a, const Alias& b) {
    return a.range.start != b.range.start ? a.range.start < b.range.start : a.rank() < b.rank();
  });
  complete_ = std::ranges::any_of(all, [](const Alias& a) { return a.binding == STB_LOCAL; });
  if (complete_) extend_unsized(all);

  const Alias* best = nullptr;
  for (const Alias& alias : all) {
    if (best == nullptr || best->range != alias.range) {
      best = &alias;
      by_address_.add(alias.range, alias);
    } else if (best->binding != STB_LOCAL && is_internal_c_name(alias.name)) {
      public_names_.emplace(alias.name, best->name);
    }
  }
  by_address_.sort();
}

std::string_view SymbolTable::public_name(std::string_view name) const {
  const auto found = public_names_.find(name);
  return found != public_names_.end() ? found->second : name;
}

void for_each_symbol(const FileSymbols& symbols,
                     const std::function<void(const DefinedSymbol&)>& visit) {
  using enum DefinedSymbol::Kind;
  const ElfFile& file = *symbols.file;
  const Section* versions = has_full_symbols(file) ? nullptr : file.section(".gnu.version");
  ByteReader version(versions != nullptr ? versions->bytes : "");
  std::string_view source;
  for (int i = 0; i < symbols.count; ++i) {
    const RawSymbol raw = symbol_at(symbols, i);
    const bool hidden = raw.elf == file.handle() && (version.u16() & kHiddenVersion) != 0;
    const int type = GELF_ST_TYPE(raw.entry.st_info);
    if (type == STT_FILE && raw.name != nullptr) source = raw.name;
    if (!raw.defined() ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_TLS))
      continue;
    const std::string_view name = raw.name;
    const size_t at = name.find('@');
    const bool local = GELF_ST_BIND(raw.entry.st_info) == STB_LOCAL;
    visit({{{raw.address, raw.address + raw.entry.st_size}, name.substr(0, at)},
           type == STT_FUNC        ? function
           : type == STT_GNU_IFUNC ? indirect
           : type == STT_TLS       ? per_thread
                                   : data,
           local,
           hidden || (at != name.npos && name.substr(at, 2) != "@@"),
           local ? source : ""});
  }
}

std::optional<FileRange> find_symbol(const ElfFile& file, std::string_view name) {
  return find_defined(file, name, STT_FUNC);
}

std::optional<uint64_t> find_variable(const ElfFile& file, std::string_view name) {
  const auto range = find_defined(file, name, STT_OBJECT);
  return range ? std::optional(range->start) : std::nullopt;
}

}  // namespace hotstack
