#include "runtimes/python/reading.h"

namespace hotstack::python {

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
  const std::string_view bytes = copy_.bytes_at(address, size);
  return bytes.size() == size ? bytes : std::string_view();
}

}  // namespace hotstack::python
