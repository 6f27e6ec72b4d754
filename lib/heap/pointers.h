#pragma once

#include <cstring>
#include <functional>
#include <vector>

#include "heap/blocks.h"

namespace hotstack::heap {

// Finds whatever could be a pointer to a block: to its inside or just past its end, with a tag in
// its highest bits, or at an odd address in a packed structure.
class Pointers {
 public:
  explicit Pointers(const Blocks& blocks)
      : blocks_(blocks),
        extent_(blocks.extent()),
        mask_(std::max(uint64_t{1} << 47, std::bit_ceil(extent_.end)) - 1) {}

  template <class Visit>
  void in(Words words, const Visit& visit) const {
    const char* bytes = reinterpret_cast<const char*>(words.data());
    const uint64_t low = extent_.start;
    const uint64_t span = extent_.size() + kHeaderSize;
    const auto at = [&](size_t offset) {
      uint64_t value = 0;
      std::memcpy(&value, bytes + offset, sizeof value);
      return value;
    };
    for (size_t i = 0; i < words.size(); ++i) {
      const uint64_t word = words[i] & mask_;
      if (word - low < span) offer(blocks_.reached_by(word), visit);
      if (i + 1 == words.size() || (words[i] | words[i + 1]) == 0) continue;
#pragma GCC unroll 7
      for (size_t shift = 1; shift < 8; ++shift) {
        const uint64_t value = at(8 * i + shift);
        if (value - low < span && value % 16 == 0)
          offer(blocks_.starting_at(value - kHeaderSize), visit);
      }
    }
  }

  // In registers and on stacks, malloc's own code has the addresses of chunks.
  template <class Visit>
  void of_thread(Words words, const Visit& visit) const {
    in(words, visit);
    for (const uint64_t word : words) offer(blocks_.starting_at(word), visit);
  }

 private:
  template <class Visit>
  static void offer(Blocks::Id id, const Visit& visit) {
    if (id != Blocks::kNone) visit(id);
  }

  const Blocks& blocks_;
  const Range extent_;
  const uint64_t mask_;
};

// All that is outside the heap and may point into it.
struct Roots {
  Roots(const Layout& layout, std::span<const ThreadView> threads);

  std::vector<Range> data;
  std::vector<Range> stacks;
  std::vector<Range> dead_stacks;  // below the stack pointers
  std::vector<uint64_t> registers;
};

// How many pointers the threads of a live process may have in registers that cannot be read.
uint64_t unseen_registers(Subject& subject, Memory& memory, std::span<const Area> areas,
                          std::span<const ThreadView> threads);

}  // namespace hotstack::heap
