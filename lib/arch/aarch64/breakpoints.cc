#include "arch/breakpoints.h"

namespace hotstack {

std::span<const ArgumentRegister> argument_registers(CallingConvention /*convention*/) {
  static constexpr ArgumentRegister kOfBoth[] = {{"x0", 0}, {"x1", 1}, {"x2", 2}, {"x3", 3},
                                                 {"x4", 4}, {"x5", 5}, {"x6", 6}, {"x7", 7}};
  return kOfBoth;
}

bool write_is_reported_after() { return false; }

}  // namespace hotstack
