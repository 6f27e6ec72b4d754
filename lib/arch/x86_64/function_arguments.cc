#include "arch/function_arguments.h"

#include <array>

namespace hotstack {

std::span<const unsigned> function_argument_registers() {
  static constexpr std::array<unsigned, 6> kNumbers = {5, 4, 1, 2, 8, 9};  // rdi rsi rdx rcx r8 r9
  return kNumbers;
}

}  // namespace hotstack
