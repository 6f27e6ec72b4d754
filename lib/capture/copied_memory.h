#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "arch/address.h"
#include "os/proc/process_access.h"

namespace hotstack {

// Some ranges of a process's memory, as they were at one moment.
class CopiedMemory {
 public:
  CopiedMemory() = default;
  // Makes room for `ranges`, which `transfers` then fills.
  explicit CopiedMemory(std::span<const AddressRange> ranges);
  // One range, whose bytes are at hand.
  CopiedMemory(Address start, std::string_view bytes);

  std::span<Transfer> transfers() { return transfers_; }
  // One more range, whose bytes are at hand.
  void add(Address start, std::string_view bytes);

  // What was copied from `address` on: `size` bytes, or fewer at the end of a range.
  std::string_view bytes_at(Address address, size_t size) const;
  std::optional<uint64_t> word_at(Address address) const;
  // Whether the copy was to include `address`. If it was and has not, asking again is no use.
  bool asked_for(Address address) const;

 private:
  std::unique_ptr<char[]> buffer_;
  std::vector<std::unique_ptr<char[]>> added_;
  std::vector<Transfer> transfers_;
};

}  // namespace hotstack
