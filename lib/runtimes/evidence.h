#pragma once

#include <string>
#include <vector>

#include "runtimes/target_memory.h"

namespace hotstack {

// The bytes from which something was concluded. A runtime frees code, moves objects and
// reuses their memory at any time, so a conclusion stands only while its evidence does.
class Evidence {
 public:
  // Zeros where the memory cannot be read, and then the evidence never holds.
  std::string bytes(const TargetMemory& memory, Address address, size_t size);
  template <class T>
  T read(const TargetMemory& memory, Address address) {
    return value_in<T>(bytes(memory, address, sizeof(T))).value_or(T{});
  }
  // The same, from a `copy` of the memory at `start`.
  template <class T>
  T take(std::string_view copy, Address start, uint64_t offset) {
    const auto value = value_in<T>(copy, offset);
    if (value) note(start + offset, copy.substr(offset, sizeof(T)));
    whole_ = whole_ && value;
    return value.value_or(T{});
  }

  // Whether all of it is still there. It takes one system call.
  bool holds(const TargetMemory& memory) const;

 private:
  struct Piece {
    size_t span;
    Address address;
    std::string bytes;
  };

  void note(Address address, std::string_view bytes);

  std::vector<AddressRange> spans_;  // each around some pieces that lie close together
  std::vector<Piece> pieces_;
  bool whole_ = true;
};

}  // namespace hotstack
