#include "record/protocol/wire.h"

#include <cstring>
#include <ranges>

#include "os/error.h"
#include "record/protocol/fields.h"

namespace hotstack {
namespace {

template <class T>
concept Flat = std::is_trivially_copyable_v<T>;

template <class T>
void put(const T& value, std::string& bytes) {
  if constexpr (Flat<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::ranges::contiguous_range<T>) {
    put(static_cast<uint32_t>(value.size()), bytes);
    if constexpr (Flat<typename T::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& element : value) put(element, bytes);
    }
  } else {
    std::apply([&](const auto&... field) { (put(field, bytes), ...); }, fields_of(value));
  }
}

void expect_bytes(size_t size, std::string_view bytes) {
  if (size > bytes.size()) throw Error("a message from the capture worker is damaged");
}

void get_bytes(void* place, size_t size, std::string_view& bytes) {
  expect_bytes(size, bytes);
  bytes.remove_prefix(bytes.copy(static_cast<char*>(place), size));
}

template <class T>
void get(T& value, std::string_view& bytes) {
  if constexpr (Flat<T>) {
    get_bytes(&value, sizeof value, bytes);
  } else if constexpr (std::ranges::contiguous_range<T>) {
    uint32_t count = 0;
    get(count, bytes);
    expect_bytes(count, bytes);
    value.resize(count);
    if constexpr (Flat<typename T::value_type>) {
      get_bytes(value.data(), count * sizeof value[0], bytes);
    } else {
      for (auto& element : value) get(element, bytes);
    }
  } else {
    std::apply([&](auto&... field) { (get(field, bytes), ...); }, fields_of(value));
  }
}

template <size_t kIndex = 0>
Message get_message(size_t index, std::string_view bytes) {
  if constexpr (kIndex + 1 < std::variant_size_v<Message>) {
    if (index != kIndex) return get_message<kIndex + 1>(index, bytes);
  }
  std::variant_alternative_t<kIndex, Message> message;
  get(message, bytes);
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
  std::visit([&](const auto& content) { put(content, bytes); }, message);
  const WireHeader header{static_cast<uint32_t>(bytes.size() - start - sizeof header),
                          static_cast<uint32_t>(message.index())};
  std::memcpy(bytes.data() + start, &header, sizeof header);
}

std::optional<Message> take_message(std::string_view& bytes) {
  WireHeader header{};
  std::string_view rest = bytes;
  if (rest.size() < sizeof header) return std::nullopt;
  get(header, rest);
  if (rest.size() < header.size) return std::nullopt;
  bytes = rest.substr(header.size);
  return get_message(header.index, rest.substr(0, header.size));
}

}  // namespace hotstack
