#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/registers.h"
#include "capture/copied_memory.h"

namespace hotstack::julia {

// Where a function keeps its first argument while it calls others.
struct ArgumentHome {
  unsigned base = 0;              // a register, by its DWARF number
  std::optional<int32_t> offset;  // from that register, if the argument is in memory

  // From the function's first instructions, up to its first call.
  static std::optional<ArgumentHome> find(std::string_view code);
  Address read(const Registers& registers, const CopiedMemory& stack) const;
};

// What is known of the registers that calls preserve.
std::vector<Address> preserved_values(const Registers& registers);

// Fills in the addresses in the .eh_frame of an object whose sections have been placed, as a
// linker would. False if `image` is no such object.
bool link_unwind_table(std::string& image);

}  // namespace hotstack::julia
