#include "arch/function_arguments.h"

namespace hotstack {

std::span<const ArgumentRegister> argument_registers(CallingConvention /*convention*/) {
  static constexpr ArgumentRegister kOfBoth[] = {{"x0", 0}, {"x1", 1}, {"x2", 2}, {"x3", 3},
                                                 {"x4", 4}, {"x5", 5}, {"x6", 6}, {"x7", 7}};
  return kOfBoth;
}

}  // namespace hotstack
