#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// The kernel's functions, from the text of /proc/kallsyms.
class KernelSymbols {
 public:
  explicit KernelSymbols(std::string kallsyms);
  KernelSymbols(const KernelSymbols&) = delete;

  // Empty if the address is in none, or the kernel hides its addresses from us.
  std::string_view function_at(uint64_t address) const;

 private:
  struct Entry {
    uint64_t address;
    std::string_view function;  // empty for data, which ends the function before it
  };

  std::string text_;
  std::vector<Entry> entries_;
};

}  // namespace hotstack
