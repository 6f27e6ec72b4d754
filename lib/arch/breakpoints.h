// What a probe needs to know of the processor.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace hotstack {

struct ArgumentRegister {
  std::string_view name;
  unsigned number = 0;  // DWARF's
};

enum class CallingConvention : uint8_t { c, go };

// Where a function finds its integers and pointers, in order.
std::span<const ArgumentRegister> argument_registers(CallingConvention convention);

// Whether a watchpoint shows the thread after the instruction that wrote, and not before it.
bool write_is_reported_after();

}  // namespace hotstack
