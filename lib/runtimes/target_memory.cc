#include "runtimes/target_memory.h"

namespace hotstack {

std::string TargetMemory::bytes(Address address, size_t size) const {
  const Address page = address.page();
  if (recent_ == nullptr || size > kPageSize - (address - page)) return fresh_bytes(address, size);
  if (const Instant now = Clock::now(); now > recent_->expires)
    *recent_ = {.expires = now + RecentPages::kLife};
  auto known = recent_->pages.find(page.value);
  if (known == recent_->pages.end())
    known = recent_->pages.emplace(page.value, fresh_bytes(page, kPageSize)).first;
  return std::string(slice(known->second, address - page, size));
}

std::string TargetMemory::fresh_bytes(Address address, size_t size) const {
  if (size == 0 || size > kLargestRead || address + size < address) return "";
  std::string bytes(size, '\0');
  Transfer transfer{{address, address + size}, bytes.data()};
  gather({&transfer, 1});
  bytes.resize(transfer.copied);
  return bytes;
}

std::optional<std::string> TargetMemory::text(Address address, size_t most) const {
  std::string text = bytes(address, most);
  const size_t end = text.find('\0');
  if (end == text.npos) return std::nullopt;
  text.resize(end);
  return text;
}

void TargetMemory::gather(std::span<Transfer> transfers) const {
  // The thread may have ended since its sample.
  if (process_->read_memory(tid_, transfers).gone() && tid_ != process_->pid()) {
    process_->read_memory(process_->pid(), transfers);
  }
}

}  // namespace hotstack
