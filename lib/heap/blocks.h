#pragma once

#include <bit>
#include <vector>

#include "heap/glibc/caches.h"

namespace hotstack::heap {

// Every chunk that one walk has met, numbered in address order. Beside a few bytes for each, that
// takes a bit for every 16 bytes of the heap, which also leads from any address to its chunk.
class Blocks {
 public:
  using Id = uint32_t;
  static constexpr Id kNone = UINT32_MAX;

  struct State {
    Chunk::Use use : 2;
    // These are the leak search's own.
    bool seen : 1 = false;
    bool cached_now : 1 = false;
    bool leads : 1 = false;
    bool on_dead_stack : 1 = false;
  };

  // `spend` is told of the memory that it is about to take, and may throw.
  Blocks(Memory& memory, Layout layout, Caches& caches, std::vector<Oddity>& oddities,
         const std::function<void(uint64_t)>& spend);

  const Layout& layout() const { return layout_; }
  size_t size() const { return states_.size(); }
  State& operator[](Id id) { return states_[id]; }
  // All chunks are within it.
  Range extent() const { return extent_; }

  Id holding(uint64_t address) const {
    if (!extent_.contains(address)) return kNone;
    if (!last_->range.contains(address) && !seek(address)) return kNone;
    if (last_->cells.empty()) return last_->first;
    const uint64_t granule = (address - last_->range.start) / 16;
    const Cell& cell = last_->cells[granule / 64];
    return cell.before + std::popcount(cell.starts << (63 - granule % 64)) - 1;
  }
  // A pointer may be just past its block. One in a mapping of its own ends short of that mapping's
  // end, which is the start of the next.
  Id reached_by(uint64_t pointer) const {
    const Id id = holding(pointer - kHeaderSize);
    return id != kNone && last_->cells.empty() && pointer >= last_->range.end ? kNone : id;
  }
  // Has the processor fetch what `holding` will need, if it is in the segment of the last call.
  void expect(uint64_t address) const {
    if (last_->range.contains(address) && !last_->cells.empty())
      __builtin_prefetch(&last_->cells[(address - last_->range.start) / 1024]);
  }
  Id starting_at(uint64_t address) const {
    const Id id = address % 16 == 0 ? holding(address) : kNone;
    return id != kNone && holding(address - 16) != id ? id : kNone;
  }
  Range chunk(Id id) const;
  Range block(Id id) const;

  // Calls `visit(id, chunk, segment)` for each, in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      Id id = part.first;
      uint64_t start = part.range.start;
      for (size_t cell = 0; cell < part.cells.size(); ++cell) {
        for (uint64_t bits = part.cells[cell].starts; bits != 0; bits &= bits - 1) {
          const uint64_t next = part.range.start + (cell * 64 + std::countr_zero(bits)) * 16;
          if (next != start)
            visit(id++, Range{std::exchange(start, next), next}, layout_.segments[i]);
        }
      }
      visit(id, Range{start, part.range.end}, layout_.segments[i]);
    }
  }

 private:
  struct Cell {
    uint64_t starts = 0;
    Id before = 0;  // the number of chunks that start earlier
  };
  // One for each segment.
  struct Part {
    Range range;
    Id first = 0;
    std::vector<Cell> cells;  // none if it is one chunk

    uint64_t start_of(Id id) const;
  };

  bool seek(uint64_t address) const;
  const Part& part_of(Id id) const;

  const Layout layout_;
  std::vector<Part> parts_;
  std::vector<State> states_;
  Range extent_;
  mutable const Part* last_ = nullptr;
};

}  // namespace hotstack::heap
