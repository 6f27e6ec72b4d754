#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/copied_memory.h"
#include "runtimes/target_memory.h"

namespace hotstack {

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

  // For the fields of an object: each fetches those around it too.
  std::string_view nearby(Address address, size_t size);
  template <class T>
  std::optional<T> read(Address address) {
    return value_in<T>(nearby(address, sizeof(T)));
  }
  // Null if it cannot be read.
  Address pointer(Address address) { return read<Address>(address).value_or(Address{}); }
  // A string that ends in NUL within `most` bytes.
  std::optional<std::string> text(Address address, size_t most = 1024);

  // From now on, what `earlier` has goes before all else.
  void prefer(const CopiedMemory& earlier) { earlier_ = &earlier; }
  // From now on, each range that is found is added to `log`.
  void log_to(std::vector<AddressRange>& log) { log_ = &log; }

 private:
  const CopiedMemory& copy_;
  CopiedMemory* growing_ = nullptr;
  const TargetMemory* target_ = nullptr;
  const CopiedMemory* earlier_ = nullptr;
  std::vector<AddressRange>* log_ = nullptr;
};

// Few ranges that cover `ranges`, with ends that are multiples of `grain`, which divides a page.
std::vector<AddressRange> coarsen(std::vector<AddressRange> ranges, uint64_t grain);

// A copy of each list of ranges, all in one system call, so that they are close in time.
std::vector<CopiedMemory> copy_together(const TargetMemory& target,
                                        const std::vector<std::vector<AddressRange>>& lists);

// Null where `bytes` end before it.
inline Address pointer_in(std::string_view bytes, size_t offset) {
  return value_in<Address>(bytes, offset).value_or(Address{});
}

}  // namespace hotstack
