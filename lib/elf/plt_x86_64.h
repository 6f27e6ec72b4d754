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

// If `code` is a stub, `[endbr64] [bnd] jmp *slot(%rip)`: how far its slot lies from its start.
std::optional<int64_t> stub_slot_distance(std::string_view code);

}  // namespace hotstack
