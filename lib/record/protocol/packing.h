// Plain structs as bytes, between two processes of the same program.
#pragma once

#include <ranges>
#include <string>
#include <string_view>

#include "os/error.h"
#include "record/protocol/fields.h"

namespace hotstack::packing {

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

inline void expect_bytes(size_t size, std::string_view bytes) {
  if (size > bytes.size()) throw Error("a message from the capture worker is damaged");
}

inline void get_bytes(void* place, size_t size, std::string_view& bytes) {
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

}  // namespace hotstack::packing
