#include "heap/glibc/chunk_walk.h"

#include <algorithm>

namespace hotstack::heap {
namespace {

constexpr size_t kMostOddities = 1000;
constexpr uint64_t kFenceSize = 16;

bool fits(uint64_t header, uint64_t chunk, const Segment& segment) {
  const uint64_t never = 8 | kOwnMapping | (segment.arena.main ? kOfThreadArena : 0);
  return (header & never) == 0 && size_in(header) >= kLeastChunk &&
         size_in(header) <= segment.range.end - chunk;
}

// Where an arena cannot go on, it leaves one or two chunks that are too small to be real.
bool is_fence(Memory& memory, const Segment& segment, uint64_t chunk, uint64_t header) {
  const uint64_t size = size_in(header);
  if (segment.arena.main) {
    return size == kFenceSize && size_in(memory.word_or_zero(chunk + size + 8)) == kFenceSize;
  }
  return segment.top == 0 && size <= kLeastChunk && (header & kOfThreadArena) == 0 &&
         chunk + size + kHeaderSize == segment.range.end;
}

}  // namespace

bool chunks_follow(Memory& memory, const Segment& segment, uint64_t start, uint64_t past) {
  constexpr int kEnough = 6;
  uint64_t previous = 0;
  for (int count = 0; count<kEnough; count += start> past ? 1 : 0) {
    const uint64_t header = memory.word_or_zero(start + 8);
    if (previous != 0 && (header & kPreviousInUse) == 0 && memory.word(start) != previous)
      return false;
    if (is_fence(memory, segment, start, header)) return previous != 0;
    if (!fits(header, start, segment)) return false;
    previous = size_in(header);
    // Each top chunk that there has been has left a header that reaches the end.
    if (start + previous == segment.range.end) return start == segment.top;
    start += previous;
  }
  return true;
}

uint64_t end_of_chunks(Memory& memory, Range room, uint64_t top) {
  const Segment segment{room, top, {.main = true}};
  for (uint64_t at = room.start; at < room.end;) {
    const uint64_t header = memory.word_or_zero(at + 8);
    if (is_fence(memory, segment, at, header)) {
      const uint64_t end = (at + 2 * kFenceSize + kPageSize - 1) & ~(kPageSize - 1);
      return end - at <= 3 * kFenceSize ? end : 0;
    }
    if (!fits(header, at, segment)) return 0;
    if (at == top) return at + size_in(header);
    at += size_in(header);
  }
  return 0;
}

std::optional<Chunk> ChunkWalk::next() {
  if (at_ >= segment_.range.end) return std::nullopt;
  if (segment_.is_mapped_chunk()) {
    at_ = segment_.range.end;
    return Chunk{segment_.range};
  }
  memory_.advance(at_, segment_.range.end);
  const Chunk chunk = step();
  before_that_ = std::exchange(before_, chunk.use == Chunk::Use::unknown ? 0 : at_);
  at_ = chunk.range.end;
  return chunk;
}

Chunk ChunkWalk::step() {
  const uint64_t end = segment_.range.end;
  const bool contradicted = std::exchange(contradicted_, false);
  const auto header = memory_.word(at_ + 8);
  if (!header) return skip(Cause::unreadable);
  if (end - at_ < kLeastChunk || is_fence(memory_, segment_, at_, *header))
    return skip(Cause::foreign);
  if (contradicted || !fits(*header, at_, segment_)) return skip(Cause::wrong);
  const uint64_t size = size_in(*header);
  const Range range{at_, at_ + size};
  if (range.end == end) {
    // Only a top chunk reaches the end, but by now the arena may have another.
    const bool is_top = segment_.top != 0 && (at_ == segment_.top ||
                                              at_ == memory_.fresh_word(segment_.arena.top_slot()));
    return is_top ? Chunk{range, Chunk::Use::free} : skip(Cause::wrong);
  }
  if (at_ == segment_.top && at_ == memory_.fresh_word(segment_.arena.top_slot()))
    return skip(Cause::wrong);

  const auto following = memory_.word(range.end + 8);
  if (doubt_ > 0) --doubt_;
  if (following && (*following & kPreviousInUse) == 0) {
    if (memory_.word(range.end) == size) {
      check_links(at_);
      return {range, Chunk::Use::free};
    }
    contradicted_ = true;
  } else if (!segment_.arena.main && (*header & kOfThreadArena) == 0) {
    // A free chunk lacks that flag too, and the header that would tell may be lost.
    if (!following || !fits(*following, range.end, segment_)) return {range, Chunk::Use::free};
    return skip(Cause::wrong);
  }
  return {range};
}

// A free chunk is linked both ways, to others or to a bin.
void ChunkWalk::check_links(uint64_t chunk) {
  for (const uint64_t slot : {chunk + 16, chunk + 24}) {
    const auto link = memory_.word(slot);
    if (!link || segment_.arena.bins.contains(*link + kHeaderSize)) continue;
    if (*link % 16 == 0 && (layout_.segment_at(*link) != nullptr || !layout_.complete)) continue;
    return note(Oddity::Part::free_list, slot);
  }
}

void ChunkWalk::note(Oddity::Part part, uint64_t slot) {
  if (oddities_.size() >= kMostOddities) return;
  oddities_.push_back({part, at_, slot, memory_.word_or_zero(slot), segment_.arena.range.start,
                       before_, before_that_, doubt_ == 0});
}

Chunk ChunkWalk::skip(Cause cause) {
  const uint64_t end = segment_.range.end;
  const uint64_t top = segment_.top != 0 ? memory_.fresh_word(segment_.arena.top_slot()) : 0;
  const bool top_moved_here = top != segment_.top && at_ >= std::min(top, segment_.top);
  if (cause == Cause::wrong && !top_moved_here) note(Oddity::Part::header, at_ + 8);
  // Headers of long ago lie about in blocks, and may be taken for the way on.
  doubt_ = cause == Cause::wrong ? std::max<uint64_t>(doubt_, 32) : UINT64_MAX;
  const uint64_t limit = segment_.range.contains(top) && top % 16 == 0 ? top : end;
  if (at_ >= limit || (cause == Cause::foreign && end - at_ <= 3 * kFenceSize))
    return {{at_, end}, Chunk::Use::free};

  Segment now = segment_;
  now.top = top;
  uint64_t start = at_ + kLeastChunk;
  while (start < limit) {
    memory_.advance(start, end);
    const auto header = memory_.word(start + 8);
    if (header && fits(*header, start, now) && chunks_follow(memory_, now, start, start)) break;
    start = header ? start + 16 : (start | (kPageSize - 1)) + 1;
  }
  return {{at_, std::min(start, limit)}, Chunk::Use::unknown};
}

}  // namespace hotstack::heap
