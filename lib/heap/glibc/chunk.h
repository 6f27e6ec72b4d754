// How glibc's malloc lays out its memory on 64-bit machines. A chunk is two words and then the
// block that the program gets. The second word has its size and three flags. The first belongs to
// the block before, and holds that one's size while it is free.
#pragma once

#include <cstdint>

namespace hotstack::heap {

inline constexpr uint64_t kHeaderSize = 16;
inline constexpr uint64_t kLeastChunk = 32;

inline constexpr uint64_t kPreviousInUse = 1;
inline constexpr uint64_t kOwnMapping = 2;
inline constexpr uint64_t kOfThreadArena = 4;

constexpr uint64_t size_in(uint64_t header) { return header & ~uint64_t{7}; }

// Since 2.32, a link in a list of cached chunks is mixed with the address that it is stored at.
constexpr uint64_t revealed(uint64_t link, uint64_t stored_at) { return link ^ stored_at >> 12; }

// What may be damage, or only a change that was under way.
struct Oddity {
  enum class Part : uint8_t { header, free_list, double_free };

  Part part = Part::header;
  uint64_t chunk = 0;   // 0 for the start of a list
  uint64_t slot = 0;    // the address of the word that is wrong
  uint64_t value = 0;   // and that word
  uint64_t arena = 0;   // whose lock covers it; 0 if none does
  uint64_t before = 0;  // the chunk before, where a walk has come through it
  uint64_t before_that = 0;
  bool sure_of_place = true;  // false if the walk may have lost its way earlier
};

}  // namespace hotstack::heap
