#include "runtimes/evidence.h"

#include <algorithm>

namespace hotstack {

std::string Evidence::bytes(const TargetMemory& memory, Address address, size_t size) {
  std::string bytes = whole_ ? memory.bytes(address, size) : "";
  whole_ = whole_ && bytes.size() == size;
  if (whole_ && size > 0) note(address, bytes);
  bytes.resize(size);
  return bytes;
}

void Evidence::note(Address address, std::string_view bytes) {
  constexpr uint64_t kNear = 512;
  const Address end = address + bytes.size();
  auto span = std::ranges::find_if(spans_, [&](AddressRange known) {
    return address < known.end + kNear && known.start < end + kNear;
  });
  if (span == spans_.end()) span = spans_.insert(span, {address, end});
  *span = {std::min(span->start, address), std::max(span->end, end)};
  pieces_.push_back({static_cast<size_t>(span - spans_.begin()), address, std::string(bytes)});
}

bool Evidence::holds(const TargetMemory& memory) const {
  if (!whole_) return false;
  size_t total = 0;
  for (const AddressRange& span : spans_) total += span.size();
  std::string buffer(total, '\0');
  std::vector<Transfer> transfers;
  transfers.reserve(spans_.size());
  for (char* next = buffer.data(); const AddressRange& span : spans_) {
    transfers.push_back({span, next});
    next += span.size();
  }
  memory.gather(transfers);
  return std::ranges::all_of(pieces_, [&](const Piece& piece) {
    const Transfer& now = transfers[piece.span];
    return now.copied == now.range.size() &&
           std::string_view(now.buffer + (piece.address - now.range.start), piece.bytes.size()) ==
               piece.bytes;
  });
}

}  // namespace hotstack
