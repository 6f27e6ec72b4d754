#include "heap/glibc/caches.h"

#include <array>
#include <bit>
#include <cstring>

namespace hotstack::heap {
namespace {

constexpr size_t kSmallLists = 64;
constexpr uint64_t kLargestFast = 176;
constexpr size_t kMostNoted = 2000;

// Of the chunks in a list; 0 if they differ.
constexpr uint64_t size_for_list(size_t list) {
  return list < kSmallLists ? kLeastChunk + 16 * list : 0;
}

struct CacheTable {
  static constexpr size_t kMostLists = 76;

  CacheTable(Memory& memory, uint64_t chunk, bool counts_room)
      : lists(counts_room ? kMostLists : kSmallLists), first_slot(chunk + kHeaderSize + 2 * lists) {
    std::array<uint64_t, kMostLists / 4> words{};
    memory.copy(chunk + kHeaderSize, words);
    std::memcpy(lengths.data(), words.data(), 2 * lists);
    memory.copy(first_slot, std::span(starts).first(lists));
    room = counts_room ? *std::max_element(lengths.begin(), lengths.begin() + kSmallLists) : 0;
    for (size_t i = 0; i < kSmallLists; ++i) {
      if (counts_room) lengths[i] = room - lengths[i];
      if ((lengths[i] == 0) != (starts[i] == 0)) ++mismatches;
    }
  }

  size_t lists;
  uint64_t first_slot;
  std::array<uint16_t, kMostLists> lengths{};
  std::array<uint64_t, kMostLists> starts{};
  uint16_t room = 0;
  int mismatches = 0;  // a few come of reading it while it changes
};

// A tcache links blocks, and a fastbin chunks.
struct CacheList {
  uint64_t slot = 0;    // of its first link
  uint64_t first = 0;   // that link
  uint64_t offset = 0;  // of what a link points to, in its chunk
  uint64_t size = 0;
  uint64_t length = 0;  // where it is counted
};

bool is_member(Memory& memory, const Layout& layout, const CacheList& list, uint64_t link) {
  const Segment* segment = link % 16 == 0 ? layout.segment_at(link - list.offset) : nullptr;
  if (segment == nullptr || segment->is_mapped_chunk()) return false;
  const auto header = memory.word(link - list.offset + 8);
  return !header || list.size == 0 || size_in(*header) == list.size;
}

// 0 at the end of the list, and nothing if the link is wrong.
std::optional<uint64_t> next_link(Memory& memory, const Layout& layout, const CacheList& list,
                                  uint64_t slot, uint64_t stored) {
  for (const uint64_t link : {revealed(stored, slot), stored}) {
    if (link == 0 || is_member(memory, layout, list, link)) return link;
  }
  return std::nullopt;
}

// The first link that is met again, in a list that ends in a ring of `length`.
uint64_t start_of_ring(Memory& memory, const Layout& layout, const CacheList& list, uint64_t length,
                       uint64_t most_steps) {
  const auto step = [&](uint64_t link) {
    const uint64_t slot = link - list.offset + kHeaderSize;
    return next_link(memory, layout, list, slot, memory.word_or_zero(slot)).value_or(link);
  };
  uint64_t behind = list.first;
  uint64_t ahead = list.first;
  while (length-- > 0) ahead = step(ahead);
  while (behind != ahead && most_steps-- > 0) {
    behind = step(behind);
    ahead = step(ahead);
  }
  return behind;
}

void follow_list(Memory& memory, const Layout& layout, const CacheList& list,
                 const std::function<void(uint64_t)>& found, std::vector<Oddity>& oddities,
                 Caches::Endings& endings) {
  const auto note = [&](Oddity::Part part, uint64_t chunk, uint64_t slot, uint64_t value) {
    // A list may lead to memory that was not found.
    if (layout.complete && oddities.size() < kMostNoted)
      oddities.push_back({part, chunk, slot, value});
  };
  if (list.first == 0) return;
  if (!is_member(memory, layout, list, list.first))
    return note(Oddity::Part::free_list, 0, list.slot, list.first);
  uint64_t landmark = 0;  // moved at every power of two, it is met again in any ring
  for (uint64_t link = list.first, count = 1; link != 0; ++count) {
    const uint64_t chunk = link - list.offset;
    const uint64_t slot = chunk + kHeaderSize;
    const auto stored = memory.word(slot);
    if (!stored) return;
    if (link == landmark) {
      const uint64_t length = count - std::bit_floor(count - 1);
      const uint64_t twice = start_of_ring(memory, layout, list, length, count) - list.offset;
      return note(Oddity::Part::double_free, twice, twice + kHeaderSize,
                  memory.word_or_zero(twice + kHeaderSize));
    }
    if ((count & (count - 1)) == 0) landmark = link;
    found(chunk);
    const auto next = next_link(memory, layout, list, slot, *stored);
    // Before 2.32 any list ends so, and is one short of its length while a chunk is given out.
    const auto has_random_key = [&] { return memory.word_or_zero(slot + 8) >> 48 != 0; };
    if (!next || (*stored == 0 && count + (has_random_key() ? 0 : 1) < list.length))
      return note(Oddity::Part::free_list, chunk, slot, *stored);
    if (*next != *stored) endings.mixed = true;
    if (*stored == 0 && endings.plain.size() < kMostNoted)
      endings.plain.push_back({Oddity::Part::free_list, chunk, slot, 0});
    link = *next;
  }
}

}  // namespace

void Caches::take_table(Memory& memory, Range chunk, const Segment& segment) {
  constexpr size_t kMostTables = 1 << 16;
  const CacheTable table(memory, chunk.start, chunk.size() >= kNewTable);
  const bool blank = table.room == 0 && std::ranges::max(table.starts) == 0;
  const bool first = segment.first && chunk.start == segment.range.start;
  if (table.mismatches <= 4 && (first || !blank) && possible_.size() < kMostTables)
    possible_.insert(chunk.start);
}

void Caches::follow_table(Memory& memory, const Layout& layout, uint64_t chunk,
                          const std::function<void(uint64_t)>& found,
                          std::vector<Oddity>& oddities) {
  const Segment* segment = layout.segment_at(chunk);
  const uint64_t size = size_in(memory.word_or_zero(chunk + 8));
  if (segment == nullptr || !is_table_size(size)) return;
  const CacheTable table(memory, chunk, size >= kNewTable);
  if (table.mismatches > 4) return;
  std::vector<CacheList> lists;
  size_t keyed = 0;
  size_t strays = 0;
  for (size_t i = 0; i < table.lists; ++i) {
    const CacheList list{table.first_slot + 8 * i, table.starts[i], kHeaderSize, size_for_list(i),
                         i < kSmallLists ? table.lengths[i] : 0U};
    if (list.first == 0) continue;
    lists.push_back(list);
    if (!is_member(memory, layout, list, list.first)) {
      ++strays;
      continue;
    }
    // The key is the table's own address, and since 2.34 a random number.
    const uint64_t key = memory.word_or_zero(list.first + 8);
    if (table.lengths[i] == 0 || list.size == 0 || (key != chunk + kHeaderSize && key >> 48 == 0) ||
        !next_link(memory, layout, list, list.first, memory.word_or_zero(list.first))) {
      continue;
    }
    ++keyed;
    if (key == chunk + kHeaderSize) keys_.insert(key);
    // A write after free can leave any number there, so a random key needs a second witness.
    if (key >> 48 != 0 && !keys_.contains(key) && !seen_once_.emplace(key, list.first).second &&
        seen_once_[key] != list.first) {
      keys_.insert(key);
    }
  }
  // A thread's first call of malloc makes its table, so it is the first chunk of an arena.
  const bool by_place = segment->first && chunk == segment->range.start && size == kOldTable &&
                        (segment->arena.main || table.mismatches == 0);
  const bool by_room = table.room != 0 && table.room < 256 && lists.size() < kSmallLists / 2 &&
                       std::count(table.lengths.begin(), table.lengths.begin() + kSmallLists, 0) >=
                           static_cast<int>(kSmallLists / 2);
  if (keyed == 0 && !((by_place || by_room) && strays <= 1 && table.mismatches <= 1)) return;
  tables_.insert(chunk);
  for (const CacheList& list : lists) follow_list(memory, layout, list, found, oddities, endings_);
}

void Caches::follow(Memory& memory, const Layout& layout,
                    const std::function<void(uint64_t)>& found, std::vector<Oddity>& oddities) {
  tables_.clear();
  memory.forget();
  for (const uint64_t chunk : std::exchange(possible_, {}))
    follow_table(memory, layout, chunk, found, oddities);
  possible_ = tables_;
  for (const Arena& arena : layout.arenas) {
    for (uint64_t slot = arena.fastbins.start; slot < arena.fastbins.end; slot += 8) {
      const CacheList list{slot, memory.fresh_word(slot), 0,
                           size_for_list((slot - arena.fastbins.start) / 8)};
      follow_list(memory, layout, list, found, oddities, endings_);
    }
  }
  if (endings_.mixed && layout.complete)
    oddities.insert(oddities.end(), endings_.plain.begin(), endings_.plain.end());
  endings_.plain.clear();
}

uint64_t Caches::fastbin_link(Memory& memory, const Layout& layout, Range chunk) {
  if (chunk.size() > kLargestFast || layout.arenas[0].fastbins.size() == 0) return 0;
  const uint64_t slot = chunk.start + kHeaderSize;
  return next_link(memory, layout, {.size = chunk.size()}, slot, memory.word_or_zero(slot))
      .value_or(0);
}

}  // namespace hotstack::heap
