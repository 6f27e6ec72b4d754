#include "runtimes/hotspot/heap/flags.h"

#include <algorithm>
#include <vector>

namespace hotstack::hotspot {

void Flags::read_table() {
  constexpr uint64_t kMostFlags = 4096;
  constexpr size_t kNameSize = 32;
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.flag;
  const uint64_t count = std::min(memory.read<uint64_t>(layout.count).value_or(0), kMostFlags);
  const std::string flags = memory.bytes(memory.pointer(layout.all), count * layout.size);
  const auto field = [&](size_t flag, uint64_t offset) {
    return value_in<Address>(flags, flag * layout.size + offset).value_or(Address{});
  };
  std::string names(count * kNameSize, '\0');
  std::vector<Transfer> transfers;
  for (size_t i = 0; i < count; ++i) {
    const Address name = field(i, layout.name);
    transfers.push_back({{name, name + kNameSize}, &names[i * kNameSize]});
  }
  memory.gather(transfers);
  for (size_t i = 0; i < count; ++i) {
    values_.emplace(text_at(slice(names, i * kNameSize, kNameSize), 0), field(i, layout.value));
  }
  read_ = true;
}

Address Flags::address_of(const std::string& name) {
  if (!read_) read_table();
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : Address{};
}

}  // namespace hotstack::hotspot
