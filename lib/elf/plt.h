#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"
#include "elf/symbol_table.h"

namespace hotstack {

// The stubs through which a file calls other files have no symbols. This gives the name of what the
// stub at `address` leads to: empty if that is not known, and nothing if there is no stub.
std::optional<std::string_view> plt_target(const ElfFile& file, const SymbolTable& symbols,
                                           uint64_t address);

bool is_in_plt(const ElfFile& file, uint64_t address);
// The slots in which the loader stores what `resolver` returns, and then those for the import
// `name`.
std::vector<uint64_t> slots_filled_with(const ElfFile& file, std::string_view name,
                                        std::optional<uint64_t> resolver);

}  // namespace hotstack
