#include "arch/function_arguments.h"

#include <array>

namespace hotstack {

std::span<const unsigned> function_argument_registers() {
  static constexpr std::array<unsigned, 8> kNumbers = {0, 1, 2, 3, 4, 5, 6, 7};
  return kNumbers;
}

}  // namespace hotstack
