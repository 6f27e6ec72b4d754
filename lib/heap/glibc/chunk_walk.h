#pragma once

#include <vector>

#include "heap/glibc/arenas.h"
#include "heap/glibc/chunk.h"

namespace hotstack::heap {

struct Chunk {
  enum class Use : uint8_t {
    used,  // or in a cache, which only its list tells
    free,
    unknown,  // whatever lies between two chunks that could be read
  };

  Range range;
  Use use = Use::used;
};

// The words of a chunk that the program may use.
inline Range block_in(Range chunk, const Segment& segment) {
  return {chunk.start + kHeaderSize, std::min(chunk.end + 8, segment.range.end)};
}

// Goes through a segment's chunks, which cover it. Past a header that is missing or makes no sense,
// it goes on where chunks follow each other again. It leaves each chunk's start in the window.
class ChunkWalk {
 public:
  ChunkWalk(Memory& memory, const Layout& layout, const Segment& segment,
            std::vector<Oddity>& oddities)
      : memory_(memory), layout_(layout), segment_(segment), oddities_(oddities) {}

  std::optional<Chunk> next();

 private:
  enum class Cause : uint8_t { unreadable, foreign, wrong };

  Chunk step();
  Chunk skip(Cause cause);
  void check_links(uint64_t chunk);
  void note(Oddity::Part part, uint64_t slot);

  Memory& memory_;
  const Layout& layout_;
  const Segment& segment_;
  std::vector<Oddity>& oddities_;
  uint64_t at_ = segment_.range.start;
  uint64_t before_ = 0;
  uint64_t before_that_ = 0;
  bool contradicted_ = false;  // the header at `at_` calls the chunk before free, which it is not
  uint64_t doubt_ = 0;         // so many more chunks must follow before the way is sure again
};

// Whether chunks follow each other from `start` to beyond `past`, and some more after that.
bool chunks_follow(Memory& memory, const Segment& segment, uint64_t start, uint64_t past);
// Where the main arena's chunks from the start of `room` end, in its top chunk or in the marks
// that it leaves at the end of a mapping. 0 if they do neither.
uint64_t end_of_chunks(Memory& memory, Range room, uint64_t top);

}  // namespace hotstack::heap
