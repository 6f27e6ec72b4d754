#pragma once

#include <optional>
#include <vector>

#include "capture/copied_memory.h"

namespace hotstack {

// Reads a snapshot's memory, and notes what was needed, from which the next copy is planned.
class StackReader {
 public:
  explicit StackReader(const CopiedMemory& memory) : memory_(memory) {}

  std::optional<uint64_t> word_at(Address address) {
    const auto word = memory_.word_at(address);
    if (word) {
      note(address);
    } else {
      failed = true;
      if (!missing && !memory_.asked_for(address)) missing = address;
    }
    return word;
  }
  // The same, for a word that unwinding can do without.
  std::optional<uint64_t> peek(Address address) const { return memory_.word_at(address); }

  std::vector<AddressRange> read;  // with small gaps closed
  bool failed = false;             // some word was not there
  std::optional<Address> missing;  // the first such that the copy did not ask for

 private:
  void note(Address address) {
    constexpr uint64_t kGap = 16 << 10;
    if (read.empty() || address + kGap < read.back().start || address > read.back().end + kGap) {
      read.push_back({address, address});
    }
    AddressRange& last = read.back();
    last = {std::min(last.start, address), std::max(last.end, address + sizeof(uint64_t))};
  }

  const CopiedMemory& memory_;
};

}  // namespace hotstack
