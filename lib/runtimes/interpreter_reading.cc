#include "runtimes/interpreter_reading.h"

#include <algorithm>

namespace hotstack {
namespace {

constexpr uint64_t kNeighbourhood = 256;

AddressRange rounded_out(AddressRange range, uint64_t grain) {
  return {{range.start.value & ~(grain - 1)}, {(range.end.value + grain - 1) & ~(grain - 1)}};
}

}  // namespace

void Reading::fetch(std::vector<AddressRange> ranges) {
  if (target_ == nullptr) return;
  std::erase_if(ranges, [&](const AddressRange& range) {
    return range.start < Address{kPageSize} || range.size() == 0 ||
           !at_hand(range.start, range.size()).empty();
  });
  if (ranges.empty()) return;
  CopiedMemory fetched(ranges);
  target_->gather(fetched.transfers());
  for (const Transfer& transfer : fetched.transfers()) {
    if (transfer.copied > 0)
      growing_->add(transfer.range.start, {transfer.buffer, transfer.copied});
  }
}

std::string_view Reading::bytes(Address address, size_t size) {
  if (const std::string_view known = at_hand(address, size); !known.empty()) return known;
  fetch({{address, address + size}});
  return at_hand(address, size);
}

std::string_view Reading::bytes_on_page(Address address, size_t size) {
  if (const std::string_view known = at_hand(address, size); !known.empty()) return known;
  fetch({{address.page(), address + size}});
  return at_hand(address, size);
}

std::string_view Reading::at_hand(Address address, size_t size) const {
  std::string_view bytes = earlier_ != nullptr ? earlier_->bytes_at(address, size) : "";
  if (bytes.size() != size) bytes = copy_.bytes_at(address, size);
  if (bytes.size() != size) return {};
  if (log_ != nullptr) log_->push_back({address, address + size});
  return bytes;
}

std::string_view Reading::nearby(Address address, size_t size) {
  if (const std::string_view known = at_hand(address, size); !known.empty()) return known;
  fetch({rounded_out({address, address + size}, kNeighbourhood)});
  return at_hand(address, size);
}

std::optional<std::string> Reading::text(Address address, size_t most) {
  constexpr uint64_t kPiece = 64;
  std::string text;
  while (text.size() < most) {
    const Address next = address + text.size();
    const std::string_view piece = nearby(next, kPiece - next.value % kPiece);
    if (piece.empty()) break;
    const size_t end = piece.find('\0');
    text += piece.substr(0, end);
    if (end != piece.npos) return text;
  }
  return std::nullopt;
}

std::vector<AddressRange> coarsen(std::vector<AddressRange> ranges, uint64_t grain) {
  std::ranges::sort(ranges);
  std::vector<AddressRange> joined;
  for (const AddressRange& exact : ranges) {
    const AddressRange range = rounded_out(exact, grain);
    if (joined.empty() || range.start > joined.back().end) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

std::vector<CopiedMemory> copy_together(const TargetMemory& target,
                                        const std::vector<std::vector<AddressRange>>& lists) {
  std::vector<CopiedMemory> copies;
  std::vector<Transfer> transfers;
  for (const std::vector<AddressRange>& ranges : lists) {
    const std::span<Transfer> own = copies.emplace_back(ranges).transfers();
    transfers.insert(transfers.end(), own.begin(), own.end());
  }
  if (!transfers.empty()) target.gather(transfers);
  auto done = transfers.begin();
  for (CopiedMemory& copy : copies) {
    for (Transfer& transfer : copy.transfers()) transfer = *done++;
  }
  return copies;
}

}  // namespace hotstack
