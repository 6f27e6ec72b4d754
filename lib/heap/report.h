// What one examination of a heap finds. The strings come from the target: they may hold any bytes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/outcome.h"

namespace hotstack::heap {

// Blocks of one C++ type, or else of one look and about one size. A block's size is what it may
// hold, as malloc_usable_size gives it.
struct Group {
  std::string content;  // the type, or `text`, `pointers`, `zeros` or `data`
  bool typed = false;
  uint64_t size_class = 0;  // with `content`, the same in every examination; 0 if typed
  uint64_t smallest = 0;
  uint64_t largest = 0;
  uint64_t blocks = 0;
  uint64_t bytes = 0;

  void add(uint64_t size) {
    if (blocks++ == 0 || size < smallest) smallest = size;
    if (size > largest) largest = size;
    bytes += size;
  }
};

// Blocks that nothing in memory points to.
struct Lost {
  Group group;
  uint64_t held_blocks = 0;  // others, which only these lead to
  uint64_t held_bytes = 0;
  std::vector<uint64_t> examples;
  bool certain = false;  // they are more than the pointers that could not be seen

  uint64_t blocks() const { return group.blocks + held_blocks; }
  uint64_t bytes() const { return group.bytes + held_bytes; }
};

struct Totals {
  uint64_t arenas = 0;
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  uint64_t mapped_blocks = 0;  // of those, each in a mapping of its own
  uint64_t mapped_bytes = 0;
  uint64_t free_bytes = 0;
  uint64_t unread_bytes = 0;
  // A core does not tell these.
  std::optional<uint64_t> free_resident_bytes;
  std::optional<uint64_t> anonymous_bytes;  // all that the process has in memory beside its files
};

struct Report {
  pid_t pid = 0;
  std::string name;
  std::string malloc_file;  // the C library, or a static program
  bool live = false;
  Totals totals;
  std::vector<Group> groups;  // the largest first
  std::vector<Lost> lost;     // the largest first
  std::vector<HeapDamage> damage;
  bool leaks_checked = false;
  bool damage_checked = false;
  std::vector<std::string> warnings;
};

}  // namespace hotstack::heap
