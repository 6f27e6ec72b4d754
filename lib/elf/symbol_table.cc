#include "elf/symbol_table.h"

#include <gelf.h>

#include <algorithm>
#include <tuple>

namespace hotstack {
namespace {

void read_symbols(Elf* elf, Elf_Scn* section, size_t names, std::vector<Symbol>& symbols) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    if (symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
    const char* text = elf_strptr(elf, names, symbol.st_name);
    if (text == nullptr) continue;
    std::string_view name = text;
    name = name.substr(0, name.find("@GLIBC"));
    if (name.ends_with('@')) name.remove_suffix(1);
    if (name.empty()) continue;
    symbols.push_back({{symbol.st_value, symbol.st_value + symbol.st_size},
                       name,
                       GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
  }
}

// Lower is better: `read` before `__read` before the local `__GI___libc_read`.
auto alias_rank(const Symbol& symbol) {
  return std::tuple(symbol.local, symbol.name.find_first_not_of('_'), symbol.name.size(),
                    symbol.name);
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file) {
  Elf* elf = file.handle();
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    complete_ = complete_ || header.sh_type == SHT_SYMTAB;
    read_symbols(elf, section, header.sh_link, symbols_);
  }
  std::ranges::sort(symbols_, [](const Symbol& a, const Symbol& b) {
    if (a.range.start != b.range.start) return a.range.start < b.range.start;
    return alias_rank(a) < alias_rank(b);
  });
  const auto same_range = [](const Symbol& a, const Symbol& b) { return a.range == b.range; };
  symbols_.erase(std::unique(symbols_.begin(), symbols_.end(), same_range), symbols_.end());
}

const Symbol* SymbolTable::find(uint64_t address) const {
  auto next = std::ranges::upper_bound(symbols_, address, {},
                                       [](const Symbol& symbol) { return symbol.range.start; });
  // In assembly code one function's extent can hold others'.
  constexpr int kMostNested = 8;
  for (int i = 0; i < kMostNested && next != symbols_.begin(); ++i) {
    if ((--next)->range.contains(address)) return &*next;
  }
  return nullptr;
}

}  // namespace hotstack
