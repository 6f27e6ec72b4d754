#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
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
  explicit Interned(std::vector<T> values) : values_(std::move(values)) {
    ids_.reserve(values_.size());
    for (size_t i = 0; i < values_.size(); ++i) {
      const size_t hash = values_[i].hash();
      if (!find(values_[i], hash)) ids_.emplace(hash, static_cast<Id>(i));
    }
  }

  Id intern(const T& value) {
    const size_t hash = value.hash();
    if (const std::optional<Id> known = find(value, hash)) return *known;
    const auto id = static_cast<Id>(values_.size());
    values_.push_back(value);
    ids_.emplace(hash, id);
    return id;
  }

  const T& operator[](Id id) const { return values_[static_cast<size_t>(id)]; }
  size_t size() const { return values_.size(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  bool operator==(const Interned& other) const { return values_ == other.values_; }

 private:
  std::optional<Id> find(const T& value, size_t hash) const {
    for (auto [it, end] = ids_.equal_range(hash); it != end; ++it) {
      if ((*this)[it->second] == value) return it->second;
    }
    return std::nullopt;
  }

  std::vector<T> values_;
  std::unordered_multimap<size_t, Id> ids_;
};

// The position of an id, for tables kept beside an Interned.
template <class Id>
size_t index_of(Id id) {
  return static_cast<size_t>(id);
}

}  // namespace hotstack
