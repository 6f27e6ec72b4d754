#include "arch/syscall_name.h"

#include <sys/syscall.h>

#include <unordered_map>

namespace hotstack {

std::string syscall_name(int number) {
  static const std::unordered_map<int, const char*> names = {
#include "syscall_names.inc"
  };
  if (number < 0) return "";
  const auto name = names.find(number);
  return name != names.end() ? name->second : "syscall_" + std::to_string(number);
}

}  // namespace hotstack
