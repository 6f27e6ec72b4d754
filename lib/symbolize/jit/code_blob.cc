#include "symbolize/jit/code_blob.h"

#include <algorithm>

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

// Relocations and constants lie between a header and its code.
constexpr uint64_t kFarthestHeader = 128 << 10;
constexpr uint64_t kLargestBlob = 4 << 20;

// Whether `wanted` takes two words in a row, given their place, in the pages from `high` down to
// `low`. The search ends at a page that cannot be read.
template <class Wanted>
bool find_word_pair(Address low, Address high, const MemoryReader& read, Wanted&& wanted) {
  for (Address page = high.page();; page = page - kPageSize) {
    const std::string bytes = read(page, kPageSize + 8);
    for (size_t at = 0; at + 16 <= bytes.size(); at += 8) {
      ByteReader words(bytes, at);
      const Address place = page + at;
      const AddressRange pair{{words.u64()}, {words.u64()}};
      if (low <= place && place < high && wanted(place, pair)) return true;
    }
    if (bytes.empty() || page <= low) return false;
  }
}

}  // namespace

bool blob_header_confirms(AddressRange code, Address address, const MemoryReader& read) {
  if (code.size() > kLargestBlob || code.start.value < kFarthestHeader) return false;
  const auto is_its_own = [&](Address, AddressRange pair) { return pair == code; };
  // A header outlives its code, if only the later part of the room is used again.
  const auto is_a_newer_one = [&](Address place, AddressRange pair) {
    return place < pair.start && pair.contains(address) && pair.size() <= kLargestBlob;
  };
  return find_word_pair(code.start - kFarthestHeader, code.start, read, is_its_own) &&
         !find_word_pair(code.start, address, read, is_a_newer_one);
}

}  // namespace hotstack
