#pragma once

#include <string_view>
#include <vector>

#include "capture/copied_memory.h"
#include "runtimes/target_memory.h"

namespace hotstack::python {

// Reads from a copy of the target's memory. While the thread is held, what the copy lacks is
// fetched and added, so the same walk can be repeated on the copy alone once the thread runs on.
class Reading {
 public:
  explicit Reading(const CopiedMemory& copy) : copy_(copy) {}
  Reading(CopiedMemory& copy, const TargetMemory& target)
      : copy_(copy), growing_(&copy), target_(&target) {}

  // Those that are lacking, in one system call.
  void fetch(std::vector<AddressRange> ranges);
  // All of them, or none. They last as long as the copy.
  std::string_view bytes(Address address, size_t size);
  // The same, where the bytes below are likely to be wanted next.
  std::string_view bytes_on_page(Address address, size_t size);
  // Without fetching.
  std::string_view at_hand(Address address, size_t size) const;

 private:
  const CopiedMemory& copy_;
  CopiedMemory* growing_ = nullptr;
  const TargetMemory* target_ = nullptr;
};

// Null where `bytes` end before it.
inline Address pointer_in(std::string_view bytes, size_t offset) {
  return value_in<Address>(bytes, offset).value_or(Address{});
}

}  // namespace hotstack::python
