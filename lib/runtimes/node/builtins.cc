#include "runtimes/node/builtins.h"

namespace hotstack::nodejs {

Builtins::Builtins(RuntimeHost& host, MappedModule& module)
    : host_(host),
      path_(module.path()),
      have_symbols_(module.symbol("Builtins_JSEntry").has_value()),
      pointer_(module.symbol("_ZN2v88internal12_GLOBAL__N_127current_embedded_blob_code_E")
                   .value_or(AddressRange{})
                   .start) {}

bool Builtins::is_in_file(Address code) const {
  const auto module = host_.module_at(code);
  return module && module->path() == path_;
}

std::optional<Address> Builtins::original_of(Address code) {
  constexpr uint64_t kLargestSize = 3 << 20;
  constexpr size_t kKeySize = 128;
  if (pointer_ == Address{}) return std::nullopt;
  const TargetMemory memory = host_.memory();
  if (pages_.empty()) {
    const Address first = memory.pointer(pointer_).page();
    std::unordered_map<std::string, Address> pages;
    for (uint64_t offset = 0; offset < kLargestSize; offset += kPageSize) {
      std::string key = memory.bytes(first + offset, kKeySize);
      if (key.size() < kKeySize) break;
      pages.emplace(std::move(key), first + offset);
    }
    pages_ = std::move(pages);
  }
  auto known = originals_.find(code.page().value);
  if (known == originals_.end()) {
    const std::string page = memory.bytes(code.page(), kPageSize);
    const auto alike = pages_.find(page.substr(0, kKeySize));
    const bool same = alike != pages_.end() && memory.bytes(alike->second, kPageSize) == page;
    known = originals_.emplace(code.page().value, same ? alike->second : Address{}).first;
  }
  if (known->second == Address{}) return std::nullopt;
  return known->second + (code - code.page());
}

}  // namespace hotstack::nodejs
