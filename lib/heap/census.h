#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "heap/files.h"
#include "heap/report.h"

namespace hotstack::heap {

using GroupId = uint16_t;

// Sorts blocks into groups by their first bytes.
class Census {
 public:
  Census(Memory& memory, Files& files, std::span<const Area> areas);

  GroupId add(Range block);
  const std::vector<Group>& groups() const { return groups_; }

 private:
  enum class Look : uint8_t { zeros, text, pointers, data };
  static constexpr GroupId kNoGroup = UINT16_MAX;

  GroupId type_group(uint64_t word);
  Look look_of(Words words, size_t bytes) const;

  Memory& memory_;
  Files& files_;
  std::vector<Range> mapped_;  // neighbours are joined
  std::vector<Range> of_files_;
  std::vector<Group> groups_;
  std::vector<GroupId> by_size_and_look_;
  std::unordered_map<uint64_t, GroupId> by_first_word_;
  std::map<std::string, GroupId> by_type_;
};

}  // namespace hotstack::heap
