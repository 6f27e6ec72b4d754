#include "heap/glibc/arenas.h"

#include <algorithm>

#include "arch/ranges.h"
#include "heap/glibc/chunk.h"
#include "heap/glibc/chunk_walk.h"
#include "os/verbose.h"

namespace hotstack::heap {
namespace {

constexpr uint64_t kBinCount = 127;
constexpr uint64_t kBinsSize = kBinCount * 16;
// The rest of an arena, from the end of its bins.
constexpr uint64_t kNextOffset = 16;
constexpr uint64_t kSystemMemoryOffset = 40;
constexpr uint64_t kTailSize = 56;
// What comes before the bins, where that includes the fastbins.
constexpr uint64_t kBinsAfterFastbins = 112;
constexpr uint64_t kNotContiguous = uint64_t{2} << 32;  // in its first word

constexpr size_t kMostArenas = 16384;
constexpr size_t kMostSegments = 1 << 20;

constexpr uint64_t chunk_aligned(uint64_t address) { return (address + 15) & ~uint64_t{15}; }

// A thread's arena has heaps, which begin at multiples of their greatest size with the arena's
// address. That size is 64 MiB, or four huge pages.
uint64_t heap_of(Memory& memory, uint64_t address, uint64_t arena) {
  for (const int bits : {26, 23, 32, 27, 31}) {
    const uint64_t heap = address >> bits << bits;
    if (memory.word(heap) == arena) return heap;
  }
  return 0;
}

// Of the plain mappings in a row that hold `address`.
Range run_around(std::span<const Area> areas, uint64_t address) {
  const auto plain_at = [&](uint64_t at) {
    const Area* area = area_at(areas, at);
    return area != nullptr && area->anonymous && area->holds_data ? area : nullptr;
  };
  Range run{address, address};
  while (const Area* area = plain_at(run.end)) run.end = area->range.end;
  while (const Area* area = plain_at(run.start - 1)) run.start = area->range.start;
  return run;
}

// An empty bin points twice to 16 bytes before itself, and the last bin is never used.
std::vector<uint64_t> possible_bins(Memory& memory, Range range) {
  constexpr size_t kMost = 256;
  std::vector<uint64_t> empty;
  memory.scan(range, [&](uint64_t address, Words words) {
    for (size_t i = 0; i < words.size(); ++i) {
      const uint64_t at = address + 8 * i;
      if (words[i] != at - 16) continue;
      if (!empty.empty() && empty.back() == at - 16) empty.pop_back();
      if (empty.size() < kMost) empty.push_back(at);
    }
  });
  std::vector<uint64_t> bins;
  for (const uint64_t last : empty) {
    const uint64_t first = last + 16 - kBinsSize;
    bool linked = memory.word(last + 8) == last - 16;
    for (uint64_t at = first; linked && at < last; at += 8) linked = memory.word_or_zero(at) != 0;
    if (linked) bins.push_back(first);
  }
  return bins;
}

bool add_thread_segments(Memory& memory, const Arena& arena, Layout& layout) {
  const uint64_t first_heap = heap_of(memory, arena.range.start, arena.range.start);
  uint64_t top = memory.fresh_word(arena.top_slot());
  uint64_t heap = heap_of(memory, top, arena.range.start);
  for (; heap != 0 && layout.segments.size() < kMostSegments; top = 0) {
    const uint64_t size = memory.fresh_word(heap + 16);
    const bool first = heap == first_heap;
    const uint64_t start =
        chunk_aligned(first ? arena.range.end : heap + (arena.range.start - first_heap));
    const Area* area = area_at(layout.areas, heap);
    if (area == nullptr || !area->anonymous || size % kPageSize != 0 || size >> 32 > 1 ||
        heap + size <= start || memory.word(heap) != arena.range.start) {
      return false;
    }
    layout.segments.push_back({{start, heap + size}, top, arena, first});
    if (first) return true;
    heap = memory.word_or_zero(heap + 8);
    if (heap % kPageSize != 0) return false;
  }
  return false;
}

void put_in_order(Layout& layout) {
  std::vector<Segment> all = std::exchange(layout.segments, {});
  std::ranges::stable_sort(all, {}, [](const Segment& segment) { return segment.range.start; });
  for (const Segment& segment : all) {
    if (layout.segments.empty() || layout.segments.back().range.end <= segment.range.start)
      layout.segments.push_back(segment);
  }
}

// Calls `visit` with the start of each page of plain memory, outside the segments, whose first two
// words `fit`. It returns where to go on.
template <class Fit, class Visit>
void for_each_page_start(Memory& memory, const Layout& layout, const Fit& fit, const Visit& visit) {
  uint64_t passed = 0;
  for (const Area& area : layout.areas) {
    if (!area.anonymous || !area.holds_data) continue;
    for (Range rest = area.range; (rest.start = std::max(rest.start, passed)) < rest.end;) {
      constexpr uint64_t kStep = 1 << 20;
      if (const Segment* segment = layout.segment_at(rest.start + kPageSize - 1)) {
        passed = (segment->range.end + kPageSize - 1) & ~(kPageSize - 1);
        continue;
      }
      rest.start = memory.skip_blank(rest);
      const Range piece{rest.start, std::min(rest.end, rest.start + kStep)};
      std::vector<uint64_t> starts;
      memory.scan(piece, [&](uint64_t address, Words words) {
        for (size_t i = 0; i + 1 < words.size(); i += kPageSize / 8) {
          if (fit(words[i], words[i + 1])) starts.push_back(address + 8 * i);
        }
      });
      for (const uint64_t start : starts) {
        if (start >= passed && layout.segment_at(start) == nullptr) passed = visit(start);
      }
      rest.start = piece.end;
    }
  }
}

// The size of the mapping that begins with these two words, or 0.
uint64_t mapped_size(uint64_t offset, uint64_t header) {
  // Newer versions keep a flag in the first, and leave the header out of the second.
  if (offset > 1 || (header & 7) != kOwnMapping || header >> 48 != 0) return 0;
  const uint64_t size = size_in(header) + size_in(header) % 32;
  return size % kPageSize == 0 ? size : 0;
}

}  // namespace

const Segment* Layout::segment_at(uint64_t address) const {
  return element_at(segments, address, &Segment::range);
}

std::optional<Arenas> Arenas::find(Memory& memory, std::span<const Area> areas) {
  const bool dynamic = std::ranges::any_of(areas, is_glibc);
  for (const bool in_library : {true, false}) {
    for (const Area& area : areas) {
      if (area.anonymous || !area.holds_data || is_glibc(area) != in_library) continue;
      if (dynamic && !in_library && area.range.size() > 64 << 20) continue;
      for (const uint64_t bins : possible_bins(memory, area.range)) {
        for (uint64_t offset = 24; offset <= 128; offset += 8) {
          Arenas found;
          found.file_ = area.mapping.path;
          found.main_ = bins - offset;
          found.bins_offset_ = offset;
          if (found.ring(memory).empty()) continue;
          verbose("{}: malloc's main arena is at {:#x}, {} fastbins", found.file_, found.main_,
                  offset == kBinsAfterFastbins ? "with" : "without");
          return found;
        }
      }
    }
  }
  verbose("no file's data holds an arena of glibc's malloc");
  return std::nullopt;
}

Arena Arenas::arena_at(uint64_t address) const {
  const uint64_t bins = address + bins_offset_;
  Arena arena{
      {address, bins + kBinsSize + kTailSize}, {bins, bins + kBinsSize}, {}, address == main_};
  if (bins_offset_ == kBinsAfterFastbins) arena.fastbins = {address + 16, arena.top_slot()};
  return arena;
}

std::vector<Arena> Arenas::ring(Memory& memory) const {
  std::vector<Arena> arenas = {arena_at(main_)};
  while (arenas.size() < kMostArenas) {
    const auto next = memory.word(arenas.back().bins.end + kNextOffset);
    // Where a page is swapped out, the arenas so far are all that can be had.
    if (next == main_ || (!next && arenas.size() > 1)) return arenas;
    if (!next || *next % 8 != 0 || *next >> 57 != 0) break;
    if (memory.word(*next) && heap_of(memory, *next, *next) == 0) break;
    arenas.push_back(arena_at(*next));
  }
  return {};
}

// malloc notes where its heap began, before the number of a thread's cached lists.
bool Arenas::is_heap_start(Memory& memory, uint64_t address, const Layout& layout) {
  if (start_slot_ != 0) return memory.word(start_slot_) == address;
  const Area* data = area_at(layout.areas, main_);
  if (data == nullptr || address == 0) return false;
  std::vector<uint64_t> slots;
  memory.scan(data->range, [&](uint64_t start, Words words) {
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i] == address) slots.push_back(start + 8 * i);
    }
  });
  for (const uint64_t slot : slots) {
    if (memory.word_or_zero(slot + 8) > 128 || memory.word_or_zero(slot - 8) % kPageSize != 0 ||
        arena_at(main_).range.contains(slot)) {
      continue;
    }
    start_slot_ = slot;
  }
  return start_slot_ != 0;
}

bool Arenas::add_main_segments(Memory& memory, const Arena& arena, Layout& layout) {
  const auto system_memory = [&] {
    return memory.fresh_word(arena.bins.end + kSystemMemoryOffset);
  };
  if (system_memory() == 0) return true;
  if ((memory.word_or_zero(main_) & kNotContiguous) != 0) {
    // Where `brk` fails it goes on in mappings, of which it keeps no list.
    uint64_t found = 0;
    const uint64_t top = memory.fresh_word(arena.top_slot());
    const auto fit = [](uint64_t first, uint64_t header) {
      return first == 0 && header % 16 == kPreviousInUse && header > kLeastChunk &&
             header >> 40 == 0;
    };
    const auto take = [&](uint64_t start) {
      const uint64_t end = end_of_chunks(memory, {start, run_around(layout.areas, start).end}, top);
      if (end == 0) return start;
      const bool first = is_heap_start(memory, start, layout);
      layout.segments.push_back({{start, end}, top >= start && top < end ? top : 0, arena, first});
      found += end - start;
      return (end + kPageSize - 1) & ~(kPageSize - 1);
    };
    const Layout others = layout;
    for_each_page_start(memory, others, fit, take);
    return found >= system_memory();
  }
  // The three words change together, and the size of the top chunk may be overwritten.
  for (int tries = 0; tries < 50; ++tries) {
    const uint64_t size = system_memory();
    const uint64_t top = memory.fresh_word(arena.top_slot());
    uint64_t start = start_slot_ != 0 ? memory.word_or_zero(start_slot_) : 0;
    if (start == 0 && top % 16 == 0) {
      const uint64_t top_end = top + size_in(memory.fresh_word(top + 8));
      const Area* area = area_at(layout.areas, top);
      for (const uint64_t end :
           {top_end, area != nullptr ? area->range.end : 0, run_around(layout.areas, top).end}) {
        if (start == 0 && is_heap_start(memory, end - size, layout)) start = end - size;
      }
    }
    const Range range{chunk_aligned(start), start + size};
    // It may have grown since the mappings were read, but not without bounds.
    const Range run = run_around(layout.areas, range.start);
    if (start == 0 || !range.contains(top) || range.end > run.end + (uint64_t{1} << 30)) continue;
    layout.segments.push_back({range, top, arena, true});
    return true;
  }
  return false;
}

void Arenas::find_mapped_chunks(Memory& memory, const Layout& layout) {
  const auto total = [&] { return start_slot_ != 0 ? memory.fresh_word(start_slot_ - 16) : 0; };
  uint64_t expected = total();
  std::vector<Range> chunks;
  uint64_t found = 0;
  const auto take = [&](uint64_t start) {
    const uint64_t size = mapped_size(memory.word_or_zero(start), memory.word_or_zero(start + 8));
    if (size == 0 || size > run_around(layout.areas, start).end - start) return start;
    chunks.push_back({start, start + size});
    found += size;
    return start + size;
  };
  for_each_page_start(
      memory, layout, [](uint64_t a, uint64_t b) { return mapped_size(a, b) != 0; }, take);
  expected = std::max(expected, total());
  verbose("{} chunks with {} bytes are in mappings of their own; malloc counts {} bytes",
          chunks.size(), found, expected);
  // Other data can look like one. Then only those count that lie side by side from a mapping's
  // edge.
  if (found > expected) {
    std::vector<Range> kept;
    for (size_t first = 0, end = 0; first < chunks.size(); first = end) {
      for (end = first + 1; end < chunks.size() && chunks[end].start == chunks[end - 1].end;) ++end;
      const Range row{chunks[first].start, chunks[end - 1].end};
      if (area_at(layout.areas, row.start)->range.start == row.start ||
          area_at(layout.areas, row.end - 1)->range.end == row.end) {
        kept.insert(kept.end(), chunks.begin() + first, chunks.begin() + end);
      }
    }
    chunks = std::move(kept);
  }
  mapped_ = std::move(chunks);
}

Layout Arenas::read_arenas(Memory& memory, std::vector<Area> areas) {
  memory.forget();
  Layout layout{std::move(areas), ring(memory)};
  layout.complete = !layout.arenas.empty();
  if (layout.arenas.empty()) layout.arenas.push_back(arena_at(main_));
  for (const Arena& arena : layout.arenas) {
    if (!arena.main && !add_thread_segments(memory, arena, layout)) layout.complete = false;
  }
  put_in_order(layout);
  if (!add_main_segments(memory, layout.arenas[0], layout)) layout.complete = false;
  put_in_order(layout);
  return layout;
}

Layout Arenas::read(Memory& memory, std::vector<Area> areas) {
  Layout layout = read_arenas(memory, std::move(areas));
  if (!mapped_) find_mapped_chunks(memory, layout);
  for (const Range& chunk : *mapped_) {
    if (mapped_size(memory.word_or_zero(chunk.start), memory.word_or_zero(chunk.start + 8)) ==
        chunk.size()) {
      layout.segments.push_back({chunk});
    }
  }
  put_in_order(layout);
  return layout;
}

}  // namespace hotstack::heap
