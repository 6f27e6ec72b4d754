#pragma once

#include <optional>
#include <vector>

#include "heap/subject/memory.h"

namespace hotstack::heap {

struct Arena {
  Range range;  // of its `malloc_state`
  Range bins;
  Range fastbins;  // empty since 2.43
  bool main = false;

  uint64_t top_slot() const { return bins.start - 16; }
};

// Chunks in a row.
struct Segment {
  Range range;
  uint64_t top = 0;    // the free chunk at its end, from which its arena grows; 0 if it has none
  Arena arena;         // all zero for one chunk in a mapping of its own
  bool first = false;  // of its arena

  bool is_mapped_chunk() const { return arena.range.start == 0; }
};

// Where malloc has its memory, at about one moment.
struct Layout {
  std::vector<Area> areas;
  std::vector<Arena> arenas;
  std::vector<Segment> segments;  // in address order, without overlaps
  bool complete = true;           // the memory of each arena was found

  const Segment* segment_at(uint64_t address) const;
};

// Finds malloc's records by their shape, so it needs neither symbols nor glibc's version.
class Arenas {
 public:
  // Nothing if glibc's malloc is not there, or was never called.
  static std::optional<Arenas> find(Memory& memory, std::span<const Area> areas);

  // The file that malloc is in: the C library, or a static program.
  const std::string& file() const { return file_; }
  // Chunks in mappings of their own are searched for once, and only checked afterwards.
  Layout read(Memory& memory, std::vector<Area> areas);
  // Just the arenas: it is quick, and reads little.
  Layout read_arenas(Memory& memory, std::vector<Area> areas);

 private:
  Arena arena_at(uint64_t address) const;
  // Empty unless the list of arenas comes round to the main one.
  std::vector<Arena> ring(Memory& memory) const;
  bool add_main_segments(Memory& memory, const Arena& arena, Layout& layout);
  bool is_heap_start(Memory& memory, uint64_t address, const Layout& layout);
  void find_mapped_chunks(Memory& memory, const Layout& layout);

  std::string file_;
  uint64_t main_ = 0;
  uint64_t bins_offset_ = 0;
  uint64_t start_slot_ = 0;  // of `mp_.sbrk_base`, once found
  std::optional<std::vector<Range>> mapped_;
};

}  // namespace hotstack::heap
