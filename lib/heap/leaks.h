#pragma once

#include <deque>
#include <vector>

#include "heap/census.h"
#include "heap/id_list.h"
#include "heap/pass.h"
#include "heap/pointers.h"

namespace hotstack::heap {

// Finds the blocks that nothing leads to.
//
// The first pass goes through the heap in order. It notes where each block that is not yet reached
// points, so that reaching it later takes no read. In a running process that pass misses pointers
// that move, so each further one clears the blocks that anything else points to now, and those that
// have changed. What is lost stays lost, while the rest dwindles from pass to pass.
class LeakSearch {
 public:
  // It keeps at most `link_memory` bytes of pointers, and reads the rest again when it needs them.
  LeakSearch(Memory& memory, Blocks& blocks, const Caches& caches, uint64_t link_memory);
  static constexpr uint64_t kMemoryPerBlock = 5;

  // The first pass: the roots, then each chunk in order, then `end_pass`.
  void begin_first(const Pass& pass);
  void add(Blocks::Id id, Range block, GroupId group);
  // It is malloc's own, or has turned out to be free. Call it before `add`.
  void exempt(Blocks::Id id) { lost_[id] = false; }

  // The others: the roots, then the cached chunks and the chunks of a new walk, then `end_pass`.
  void begin_next(const Pass& pass);
  void add_cached(uint64_t chunk);
  void check(const Chunk& chunk, const Segment& segment, const Pass& pass);

  void end_pass();
  uint64_t lost() const;
  // No group has dwindled in the last passes.
  bool settled() const;
  // Some blocks were missed more than once, so a few may have been missed every time.
  bool noisy() const;
  // Of memory that could hold pointers, in the last pass.
  uint64_t missing_bytes() const { return missing_; }

  // Blocks that only other lost ones point to count with those. A group is certain if it has more
  // than `unseen` pointers could account for.
  std::vector<Lost> conclude(const Pass& last, const std::vector<Group>& groups, uint64_t unseen);

 private:
  using Id = Blocks::Id;
  static constexpr uint8_t kNotKept = UINT8_MAX;
  static constexpr Id kRow = 64;

  void scan_roots(const Pass& pass);
  void expect_after(Range block) const;
  void reach(Id id);
  template <class Visit>
  void for_each_pointer(Range range, const Visit& visit);
  void reach_from(Range range);
  void spread();
  void follow_pending();
  size_t first_link(Id id) const;
  template <class Visit>
  void for_each_link(Id id, const Visit& visit);
  template <class Enter>
  void explore(Id start, const Enter& enter);
  uint8_t digest_of(Range block);
  bool has_settled(size_t group) const;
  void find_leaders();

  Memory& memory_;
  Blocks& blocks_;
  const Caches& caches_;
  const Pointers pointers_;

  // Apart from the other flags, so that it fits into the processor's cache.
  std::vector<bool> lost_;
  IdList links_;
  std::vector<uint8_t> link_counts_;  // of each block
  std::vector<uint32_t> row_starts_;  // in `links_`, for each kRow blocks
  std::vector<GroupId> groups_;
  std::vector<uint8_t> digests_;

  Id added_ = 0;
  std::deque<Id> pending_;   // reached, but not yet followed
  std::vector<Id> to_read_;  // the same, of those whose pointers are not kept
  std::vector<Id> found_;
  std::vector<std::vector<uint32_t>> history_;  // how many of each group were lost after each pass
  uint64_t missing_ = 0;
};

}  // namespace hotstack::heap
