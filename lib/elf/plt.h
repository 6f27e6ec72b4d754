#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "elf/elf_file.h"
#include "elf/symbol_table.h"

namespace hotstack {

// The stubs through which a file calls other files have no symbols. This gives the name of what the
// stub at `address` leads to: empty if that is not known, and nothing if there is no stub.
std::optional<std::string_view> plt_target(const ElfFile& file, const SymbolTable& symbols,
                                           uint64_t address);

}  // namespace hotstack
