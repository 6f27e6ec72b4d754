#include "capture/copied_memory.h"

#include <algorithm>
#include <cstring>

namespace hotstack {

CopiedMemory::CopiedMemory(std::span<const AddressRange> ranges) {
  size_t size = 0;
  for (const AddressRange& range : ranges) size += range.size();
  buffer_ = std::make_unique_for_overwrite<char[]>(size);
  transfers_.reserve(ranges.size());
  char* next = buffer_.get();
  for (const AddressRange& range : ranges) {
    if (range.size() > 0) transfers_.push_back({range, next});
    next += range.size();
  }
}

CopiedMemory::CopiedMemory(Address start, std::string_view bytes) { add(start, bytes); }

void CopiedMemory::add(Address start, std::string_view bytes) {
  char* buffer = added_.emplace_back(std::make_unique_for_overwrite<char[]>(bytes.size())).get();
  transfers_.push_back({{start, start + bytes.size()}, buffer, bytes.copy(buffer, bytes.size())});
}

std::string_view CopiedMemory::bytes_at(Address address, size_t size) const {
  std::string_view longest;
  for (const Transfer& transfer : transfers_) {
    const uint64_t into = address - transfer.range.start;
    if (into >= transfer.copied) continue;
    const std::string_view bytes(transfer.buffer + into, std::min(size, transfer.copied - into));
    if (bytes.size() == size) return bytes;
    if (bytes.size() > longest.size()) longest = bytes;
  }
  return longest;
}

std::optional<uint64_t> CopiedMemory::word_at(Address address) const {
  uint64_t word = 0;
  const std::string_view bytes = bytes_at(address, sizeof word);
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  return word;
}

bool CopiedMemory::asked_for(Address address) const {
  return std::ranges::any_of(transfers_, [&](const Transfer& transfer) {
    return transfer.range.contains(address) && transfer.range.contains(address + 7);
  });
}

}  // namespace hotstack
