// Which part of a global variable an address is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "elf/dwarf/by_name.h"
#include "elf/dwarf/die.h"

namespace hotstack {

// The one that `scope`, or a namespace in it, defines at `address`.
std::optional<Dwarf_Die> variable_die_at(Dwarf_Die scope, uint64_t address, int depth = 0);

// `.shards[3].lock`: down to the first part of at most `smallest` bytes. Nothing if the variable's
// type does not lead that far.
std::optional<std::string> member_path(Dwarf_Die variable, uint64_t offset, uint64_t smallest);

// The reverse.
MemberPlace member_place(Dwarf_Die variable, std::string_view path);

}  // namespace hotstack
