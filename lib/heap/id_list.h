#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>

#include "heap/huge_pages.h"

namespace hotstack::heap {

// Numbers below a bound, each in as few bytes as that needs. It takes memory only as it fills.
class IdList {
 public:
  IdList(uint32_t bound, uint64_t most_bytes)
      : width_((std::bit_width(bound | 1) + 7) / 8),
        capacity_(std::min<uint64_t>(most_bytes / width_, UINT32_MAX)),
        bytes_(new char[capacity_ * width_ + sizeof(uint32_t)]) {
    prefer_huge_pages(bytes_.get(), capacity_ * width_);
  }

  size_t size() const { return size_; }
  size_t room() const { return capacity_ - size_; }
  // There must be room.
  void push_back(uint32_t id) { std::memcpy(&bytes_[size_++ * width_], &id, sizeof id); }
  uint32_t operator[](size_t index) const {
    uint32_t id = 0;
    std::memcpy(&id, &bytes_[index * width_], sizeof id);
    return id & UINT32_MAX >> (32 - 8 * width_);
  }
  void expect(size_t index) const { __builtin_prefetch(&bytes_[index * width_]); }

 private:
  static_assert(std::endian::native == std::endian::little);

  const size_t width_;
  const size_t capacity_;
  const std::unique_ptr<char[]> bytes_;
  size_t size_ = 0;
};

}  // namespace hotstack::heap
