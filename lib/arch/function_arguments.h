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
std::span<const ArgumentRegister> argument_registers(
    CallingConvention convention = CallingConvention::c);

}  // namespace hotstack
