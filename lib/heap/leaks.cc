#include "heap/leaks.h"

#include <array>
#include <numeric>

#include "os/verbose.h"

namespace hotstack::heap {
namespace {

constexpr size_t kAgreeingPasses = 3;

uint64_t sum_of(const std::vector<uint32_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

// Blank pages add nothing, so it does not matter whether they are scanned.
uint64_t mixed(Words words) {
  return std::accumulate(words.begin(), words.end(), uint64_t{0}) * 0x9e3779b97f4a7c15;
}

}  // namespace

LeakSearch::LeakSearch(Memory& memory, Blocks& blocks, const Caches& caches, uint64_t link_memory)
    : memory_(memory),
      blocks_(blocks),
      caches_(caches),
      pointers_(blocks),
      lost_(blocks.size()),
      links_(blocks.size(), link_memory),
      link_counts_(large_table<uint8_t>(blocks.size())),
      row_starts_(blocks.size() / kRow + 1),
      groups_(blocks.size()),
      digests_(blocks.size()) {
  for (Id id = 0; id < blocks.size(); ++id) lost_[id] = blocks[id].use == Chunk::Use::used;
}

void LeakSearch::reach(Id id) {
  if (!lost_[id]) return;
  lost_[id] = false;
  if (id < added_) pending_.push_back(id);
}

template <class Visit>
void LeakSearch::for_each_pointer(Range range, const Visit& visit) {
  const auto search = [&](Words words) { pointers_.in(words, visit); };
  memory_.scan(
      range, [&](uint64_t, Words words) { search(words); }, search);
}

void LeakSearch::reach_from(Range range) {
  for_each_pointer(range, [&](Id id) { reach(id); });
  spread();
}

size_t LeakSearch::first_link(Id id) const {
  size_t first = row_starts_[id / kRow];
  for (const uint8_t count : std::span(link_counts_).subspan(id / kRow * kRow, id % kRow))
    first += count == kNotKept ? 0 : count;
  return first;
}

template <class Visit>
void LeakSearch::for_each_link(Id id, const Visit& visit) {
  if (link_counts_[id] == 0) return;
  if (link_counts_[id] == kNotKept) return for_each_pointer(blocks_.block(id), visit);
  for (size_t i = first_link(id), end = i + link_counts_[id]; i < end; ++i) visit(links_[i]);
}

// Several at a time, so that the processor waits for their memory all at once.
void LeakSearch::follow_pending() {
  constexpr size_t kAtOnce = 32;
  std::array<Range, kAtOnce> links;
  const size_t count = std::min(kAtOnce, pending_.size());
  for (size_t i = 0; i < count; ++i) {
    __builtin_prefetch(&link_counts_[pending_[i]]);
    __builtin_prefetch(&link_counts_[pending_[i] / kRow * kRow]);
  }
  for (size_t i = 0; i < count; ++i) {
    const Id id = pending_.front();
    pending_.pop_front();
    if (link_counts_[id] == kNotKept) {
      to_read_.push_back(id);
    } else if (link_counts_[id] != 0) {
      links[i].start = first_link(id);
      links[i].end = links[i].start + link_counts_[id];
      links_.expect(links[i].start);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    for (size_t link = links[i].start; link < links[i].end; ++link) reach(links_[link]);
  }
}

void LeakSearch::spread() {
  while (!pending_.empty()) {
    while (!pending_.empty()) follow_pending();
    // In order, neighbours share their reads.
    std::vector<Id> batch = std::exchange(to_read_, {});
    std::ranges::sort(batch);
    for (const Id id : batch) for_each_link(id, [&](Id target) { reach(target); });
  }
}

void LeakSearch::scan_roots(const Pass& pass) {
  memory_.take_missing();
  const Roots roots(pass.layout, pass.threads);
  const auto of_thread = [&](uint64_t, Words words) {
    pointers_.of_thread(words, [&](Id id) { reach(id); });
  };
  of_thread(0, roots.registers);
  of_thread(0, pass.words_in_kernel);
  for (const Range& range : roots.stacks) memory_.scan(range, of_thread);
  for (const Range& range : roots.data) reach_from(range);
  spread();
}

// Looking a pointer up would otherwise wait for memory nearly every time.
void LeakSearch::expect_after(Range block) const {
  constexpr uint64_t kDistance = 512;
  const Range ahead{std::max(block.start + kDistance, block.end), block.end + kDistance};
  for (const uint64_t word : memory_.peek(ahead)) blocks_.expect(word);
}

void LeakSearch::begin_first(const Pass& pass) { scan_roots(pass); }

void LeakSearch::add(Id id, Range block, GroupId group) {
  if (id % kRow == 0) row_starts_[id / kRow] = links_.size();
  groups_[id] = group;
  added_ = id + 1;
  if (blocks_[id].use == Chunk::Use::free) return;
  expect_after(block);
  if (!lost_[id]) return reach_from(block);
  found_.clear();
  uint64_t digest = 0;
  const auto search = [&](Words words) {
    pointers_.in(words, [&](Id target) {
      const bool matters = target != id && lost_[target];
      if (matters && found_.size() < kNotKept && (found_.empty() || found_.back() != target))
        found_.push_back(target);
    });
  };
  const auto take = [&](uint64_t, Words words) {
    digest += mixed(words);
    search(words);
  };
  memory_.scan(block, take, search);
  digests_[id] = digest >> 56;
  if (found_.empty()) return;
  const bool kept = found_.size() < kNotKept && found_.size() <= links_.room();
  link_counts_[id] = kept ? found_.size() : kNotKept;
  if (!kept) return;
  for (const Id target : found_) links_.push_back(target);
}

void LeakSearch::begin_next(const Pass& pass) {
  for (Id id = 0; id < blocks_.size(); ++id) blocks_[id].seen = blocks_[id].cached_now = false;
  scan_roots(pass);
}

void LeakSearch::add_cached(uint64_t chunk) {
  if (const Id id = blocks_.starting_at(chunk); id != Blocks::kNone) blocks_[id].cached_now = true;
}

uint8_t LeakSearch::digest_of(Range block) {
  uint64_t digest = 0;
  memory_.scan(block, [&](uint64_t, Words words) { digest += mixed(words); });
  return digest >> 56;
}

void LeakSearch::check(const Chunk& chunk, const Segment& segment, const Pass& pass) {
  if (chunk.use == Chunk::Use::free) return;
  if (chunk.use == Chunk::Use::unknown) return reach_from(chunk.range);
  const Range block = block_in(chunk.range, segment);
  expect_after(block);
  const Id id = blocks_.starting_at(chunk.range.start);
  if ((id != Blocks::kNone && blocks_[id].cached_now) ||
      caches_.is_key(memory_.word_or_zero(block.start + 8))) {
    return;
  }
  if (id != Blocks::kNone && lost_[id]) {
    const bool same = blocks_.holding(chunk.range.end - 16) == id &&
                      blocks_.holding(chunk.range.end) != id && digest_of(block) == digests_[id];
    const uint64_t link = pass.still ? 0 : Caches::fastbin_link(memory_, pass.layout, chunk.range);
    if (same && link == 0) {
      blocks_[id].seen = true;
      return;
    }
    reach(id);
    if (const Id next = blocks_.starting_at(link); next != Blocks::kNone) reach(next);
  }
  reach_from(block);
}

void LeakSearch::end_pass() {
  // Those that the walk has not met as they were have been freed, so they were not lost.
  for (Id id = 0; id < blocks_.size() && !history_.empty(); ++id) {
    if (!blocks_[id].seen) reach(id);
  }
  spread();
  std::vector<uint32_t> counts(history_.empty() ? 0 : history_[0].size());
  for (Id id = 0; id < blocks_.size(); ++id) {
    if (!lost_[id]) continue;
    if (groups_[id] >= counts.size()) counts.resize(groups_[id] + 1);
    ++counts[groups_[id]];
  }
  history_.push_back(std::move(counts));
  missing_ = memory_.take_missing();
  verbose("after pass {}, nothing points to {} blocks", history_.size(), lost());
}

uint64_t LeakSearch::lost() const { return sum_of(history_.back()); }

bool LeakSearch::has_settled(size_t group) const {
  const uint64_t now = history_.back()[group];
  const size_t earlier = history_.size() - 1 - std::min(kAgreeingPasses, history_.size() - 1);
  return now == 0 || (history_[earlier][group] - now) * 20 <= now;
}

bool LeakSearch::settled() const {
  for (size_t group = 0; group < history_.back().size(); ++group) {
    if (!has_settled(group)) return false;
  }
  return history_.size() > kAgreeingPasses + 1;
}

bool LeakSearch::noisy() const { return history_.size() > 2 && sum_of(history_[1]) != lost(); }

// Goes on from each lost block for which `enter` returns true.
template <class Enter>
void LeakSearch::explore(Id start, const Enter& enter) {
  for (pending_.push_back(start); !pending_.empty();) {
    const Id id = pending_.back();
    pending_.pop_back();
    for_each_link(id, [&](Id target) {
      if (lost_[target] && enter(target)) pending_.push_back(target);
    });
  }
}

// Those that no other lost block leads to, and one of each such ring.
void LeakSearch::find_leaders() {
  for (Id id = 0; id < blocks_.size(); ++id) blocks_[id].seen = false;
  for (Id id = 0; id < blocks_.size(); ++id) {
    if (!lost_[id] || blocks_[id].seen) continue;
    blocks_[id].seen = blocks_[id].leads = true;
    explore(id, [&](Id target) {
      Blocks::State& state = blocks_[target];
      if (target != id) state.leads = false;
      const bool is_new = !state.seen;
      state.seen = true;
      return is_new;
    });
  }
}

std::vector<Lost> LeakSearch::conclude(const Pass& last, const std::vector<Group>& groups,
                                       uint64_t unseen) {
  constexpr size_t kExamples = 3;
  for (Id id = 0; id < blocks_.size(); ++id) {
    if (lost_[id] && !has_settled(groups_[id])) reach(id);
  }
  spread();
  find_leaders();
  // What is below a stack pointer is dead, unless the thread runs on a stack within its stack.
  for (const Range& range : Roots(last.layout, last.threads).dead_stacks) {
    memory_.scan(range, [&](uint64_t, Words words) {
      pointers_.in(words, [&](Id id) { blocks_[id].on_dead_stack = true; });
    });
  }
  std::vector<uint64_t> leaders(groups.size());
  for (Id id = 0; id < blocks_.size(); ++id) {
    blocks_[id].seen = false;
    if (blocks_[id].leads && !blocks_[id].on_dead_stack) ++leaders[groups_[id]];
  }
  // Whatever a doubtful block leads to is doubtful.
  for (const bool certain : {false, true}) {
    for (Id id = 0; id < blocks_.size(); ++id) {
      if (!blocks_[id].leads || (leaders[groups_[id]] > unseen) != certain) continue;
      explore(id, [&](Id target) {
        if (blocks_[target].seen || blocks_[target].leads) return false;
        blocks_[target].seen = true;
        groups_[target] = groups_[id];
        return true;
      });
    }
  }

  std::vector<Lost> all;
  for (size_t i = 0; i < groups.size(); ++i) {
    all.push_back({.group = {groups[i].content, groups[i].typed, groups[i].size_class},
                   .certain = leaders[i] > unseen});
  }
  blocks_.for_each([&](Id id, Range chunk, const Segment& segment) {
    if (!lost_[id]) return;
    const Range block = block_in(chunk, segment);
    Lost& lost = all[groups_[id]];
    if (blocks_[id].leads) {
      lost.group.add(block.size());
      if (lost.examples.size() < kExamples) lost.examples.push_back(block.start);
    } else {
      ++lost.held_blocks;
      lost.held_bytes += block.size();
    }
  });
  std::erase_if(all, [](const Lost& lost) { return lost.group.blocks == 0; });
  std::ranges::stable_sort(all, std::greater(), &Lost::bytes);
  return all;
}

}  // namespace hotstack::heap
