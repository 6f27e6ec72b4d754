#include "record/protocol/wire.h"

#include <cstring>

#include "record/protocol/packing.h"

namespace hotstack {
namespace {

template <size_t kIndex = 0>
Message get_message(size_t index, std::string_view bytes) {
  if constexpr (kIndex + 1 < std::variant_size_v<Message>) {
    if (index != kIndex) return get_message<kIndex + 1>(index, bytes);
  }
  std::variant_alternative_t<kIndex, Message> message;
  packing::get(message, bytes);
  return message;
}

struct WireHeader {
  uint32_t size;
  uint32_t index;
};

}  // namespace

void append_message(const Message& message, std::string& bytes) {
  const size_t start = bytes.size();
  bytes.resize(start + sizeof(WireHeader));
  std::visit([&](const auto& content) { packing::put(content, bytes); }, message);
  const WireHeader header{static_cast<uint32_t>(bytes.size() - start - sizeof header),
                          static_cast<uint32_t>(message.index())};
  std::memcpy(bytes.data() + start, &header, sizeof header);
}

std::optional<Message> take_message(std::string_view& bytes) {
  WireHeader header{};
  std::string_view rest = bytes;
  if (rest.size() < sizeof header) return std::nullopt;
  packing::get(header, rest);
  if (rest.size() < header.size) return std::nullopt;
  bytes = rest.substr(header.size);
  return get_message(header.index, rest.substr(0, header.size));
}

}  // namespace hotstack
