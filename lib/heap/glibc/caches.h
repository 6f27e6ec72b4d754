#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "heap/glibc/chunk_walk.h"

namespace hotstack::heap {

// The free chunks that look used from outside: those in each thread's tcache, and in the fastbins
// of each arena.
class Caches {
 public:
  // Where links are mixed with addresses, a plain 0 is a write after free, and not a list's end.
  struct Endings {
    bool mixed = false;
    std::vector<Oddity> plain;
  };

  // A walk shows it every used chunk, among which are the threads' tables of lists.
  void consider(Memory& memory, Range chunk, const Segment& segment) {
    if (is_table_size(chunk.size())) take_table(memory, chunk, segment);
  }
  // Calls `found` with each chunk of each list.
  void follow(Memory& memory, const Layout& layout, const std::function<void(uint64_t)>& found,
              std::vector<Oddity>& oddities);

  const std::set<uint64_t>& tables() const { return tables_; }
  // A chunk in a tcache has a key as its block's second word, until it is given out.
  bool is_key(uint64_t word) const { return word != 0 && keys_.contains(word); }
  // The chunk that this one leads to if it is in a fastbin; else 0. The lists of a running process
  // change while they are followed, so this errs toward yes.
  static uint64_t fastbin_link(Memory& memory, const Layout& layout, Range chunk);

 private:
  // Of 64 lists and their lengths; since 2.42, of 76 and the room that is left in each.
  static constexpr uint64_t kOldTable = 0x290;
  static constexpr uint64_t kNewTable = 0x300;
  // A chunk may be larger by a rest that would be too small on its own.
  static bool is_table_size(uint64_t size) {
    return size - kOldTable <= 16 || size - kNewTable <= 16;
  }

  void take_table(Memory& memory, Range chunk, const Segment& segment);
  void follow_table(Memory& memory, const Layout& layout, uint64_t chunk,
                    const std::function<void(uint64_t)>& found, std::vector<Oddity>& oddities);

  Endings endings_;
  std::set<uint64_t> possible_;
  std::set<uint64_t> tables_;
  std::set<uint64_t> keys_;
  std::map<uint64_t, uint64_t> seen_once_;  // a possible key, and the block that had it
};

}  // namespace hotstack::heap
