#include "arch/function_arguments.h"

namespace hotstack {

std::span<const ArgumentRegister> argument_registers(CallingConvention convention) {
  static constexpr ArgumentRegister kOfC[] = {{"rdi", 5}, {"rsi", 4}, {"rdx", 1},
                                              {"rcx", 2}, {"r8", 8},  {"r9", 9}};
  static constexpr ArgumentRegister kOfGo[] = {{"rax", 0}, {"rbx", 3}, {"rcx", 2},
                                               {"rdi", 5}, {"rsi", 4}, {"r8", 8}};
  return convention == CallingConvention::go ? kOfGo : kOfC;
}

}  // namespace hotstack
