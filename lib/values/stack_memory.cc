#include "values/stack_memory.h"

#include <algorithm>
#include <utility>

#include "arch/byte_reader.h"

namespace hotstack::values {

std::string_view StackMemory::at_hand(Address address) {
  const auto next = copy_.parts.upper_bound(address);
  if (next != copy_.parts.begin()) {
    const auto& [start, bytes] = *std::prev(next);
    if (address - start < bytes.size()) return slice(bytes, address - start);
  }
  const auto holds = [&](const AddressRange& range) { return range.contains(address); };
  if (address < Address{kPageSize} || std::ranges::any_of(copy_.frames, holds)) return {};
  const auto page = pages_.find(address.page());
  if (page == pages_.end()) {
    lacking_.insert(address.page());
    return {};
  }
  read_later = read_later || (!stands_still_ && !page->second.empty());
  return slice(page->second, address - address.page());
}

std::string StackMemory::read(Address address, size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const std::string_view more = at_hand(address + bytes.size());
    if (more.empty()) break;
    bytes += more.substr(0, size - bytes.size());
  }
  return bytes;
}

bool StackMemory::fetch(const PageReader& read_pages) {
  constexpr size_t kMostPages = 2048;
  std::vector<Address> wanted(lacking_.begin(), lacking_.end());
  lacking_.clear();
  wanted.resize(std::min(wanted.size(), kMostPages - pages_.size()));
  if (wanted.empty()) return false;
  std::vector<std::string> read = read_pages(wanted);
  for (size_t i = 0; i < wanted.size(); ++i) pages_[wanted[i]] = std::move(read.at(i));
  return true;
}

}  // namespace hotstack::values
