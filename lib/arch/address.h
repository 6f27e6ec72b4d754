#pragma once

#include <unistd.h>

#include <compare>
#include <cstdint>

#include "arch/machine.h"

namespace hotstack {

// An address in another process. It cannot be dereferenced here, nor mixed up with a file offset.
struct Address {
  uint64_t value = 0;

  auto operator<=>(const Address&) const = default;
  Address operator+(uint64_t bytes) const { return {value + bytes}; }
  Address operator-(uint64_t bytes) const { return {value - bytes}; }
  uint64_t operator-(Address other) const { return value - other.value; }
  Address page() const { return {value & ~(kPageSize - 1)}; }
};

// [start, end) in another process.
struct AddressRange {
  Address start;
  Address end;

  auto operator<=>(const AddressRange&) const = default;
  uint64_t size() const { return end > start ? end - start : 0; }
  bool contains(Address address) const { return start <= address && address < end; }
};

// That of this machine, which matters for /proc/PID/pagemap and for mappings of our own.
inline uint64_t page_size() { return static_cast<uint64_t>(getpagesize()); }

}  // namespace hotstack
