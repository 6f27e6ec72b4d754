#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace hotstack {

template <class... Parts>
size_t hash_of(const Parts&... parts) {
  size_t hash = 0;
  ((hash = (hash ^ std::hash<Parts>()(parts)) * 0x9e3779b97f4a7c15, hash ^= hash >> 29), ...);
  return hash;
}

// Holds each distinct value once, and numbers them from 0 in the order of arrival.
// T needs operator== and hash(); Id is an enum, so that ids of different tables do not mix.
template <class T, class Id>
class Interned {
 public:
  using value_type = T;

  Interned() = default;
  // Keeps the numbering of `values`, even if some are equal.
  explicit Interned(std::vector<T> values) : values_(std::move(values)) { rebuild_slots(); }

  Id intern(const T& value) {
    if (slots_.size() < 2 * (values_.size() + 1)) rebuild_slots();
    uint32_t& slot = slot_for(value);
    if (slot == kFree) {
      values_.push_back(value);
      slot = static_cast<uint32_t>(values_.size() - 1);
    }
    return static_cast<Id>(slot);
  }

  // Frees the index, which the next `intern` makes again.
  void drop_index() { slots_ = std::vector<uint32_t>(); }

  // `change` must leave each value equal to what it was.
  void annotate(const std::function<void(T&)>& change) { std::ranges::for_each(values_, change); }

  const T& operator[](Id id) const { return values_[static_cast<size_t>(id)]; }
  size_t size() const { return values_.size(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  bool operator==(const Interned& other) const { return values_ == other.values_; }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  // The one that holds the position of `value`, or else the free one where that belongs.
  uint32_t& slot_for(const T& value) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    size_t at = value.hash() * kGoldenRatio >> (64 - std::countr_zero(slots_.size()));
    while (slots_[at] != kFree && !(values_[slots_[at]] == value))
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void rebuild_slots() {
    slots_.assign(std::bit_ceil(2 * (values_.size() + 1)), kFree);
    for (uint32_t i = 0; i < values_.size(); ++i) {
      uint32_t& slot = slot_for(values_[i]);
      slot = std::min(slot, i);
    }
  }

  std::vector<T> values_;
  // A hash table that is at most half full. The standard one takes several times the values' room.
  std::vector<uint32_t> slots_;
};

// The position of an id, for tables kept beside an Interned.
template <class Id>
size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

}  // namespace hotstack
