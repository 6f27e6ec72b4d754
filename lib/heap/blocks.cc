#include "heap/blocks.h"

#include "arch/ranges.h"
#include "heap/huge_pages.h"

namespace hotstack::heap {

Blocks::Blocks(Memory& memory, Layout layout, Caches& caches, std::vector<Oddity>& oddities,
               const std::function<void(uint64_t)>& spend)
    : layout_(std::move(layout)) {
  constexpr size_t kSpentAtOnce = 1 << 16;
  for (const Segment& segment : layout_.segments) {
    Part& part = parts_.emplace_back(Part{segment.range, static_cast<Id>(size())});
    const size_t cells = segment.is_mapped_chunk() ? 0 : (segment.range.size() + 1023) / 1024;
    spend(cells * sizeof(Cell));
    part.cells = large_table<Cell>(cells);
    ChunkWalk walk(memory, layout_, segment, oddities);
    while (const auto chunk = walk.next()) {
      if (size() == kNone - 1) throw Error("the heap has more blocks than hotstack can number");
      if (size() % kSpentAtOnce == kSpentAtOnce - 1) spend(2 * kSpentAtOnce * sizeof(State));
      states_.push_back(State{chunk->use});
      if (cells == 0) continue;
      const uint64_t granule = (chunk->range.start - segment.range.start) / 16;
      part.cells[granule / 64].starts |= uint64_t{1} << granule % 64;
      if (chunk->use == Chunk::Use::used) caches.consider(memory, chunk->range, segment);
    }
    Id before = part.first;
    for (Cell& cell : part.cells) {
      cell.before = before;
      before += std::popcount(cell.starts);
    }
  }
  if (parts_.empty()) return;
  extent_ = {parts_.front().range.start, parts_.back().range.end};
  last_ = parts_.data();

  const auto set_use = [&](uint64_t chunk, Chunk::Use use) {
    if (const Id id = starting_at(chunk); id != kNone) states_[id].use = use;
  };
  caches.follow(
      memory, layout_, [&](uint64_t chunk) { set_use(chunk, Chunk::Use::free); }, oddities);
}

bool Blocks::seek(uint64_t address) const {
  const Part* part = element_at(parts_, address, &Part::range);
  if (part != nullptr) last_ = part;
  return part != nullptr;
}

const Blocks::Part& Blocks::part_of(Id id) const {
  return *(std::ranges::upper_bound(parts_, id, {}, &Part::first) - 1);
}

uint64_t Blocks::Part::start_of(Id id) const {
  if (cells.empty()) return range.start;
  const auto cell = std::ranges::upper_bound(cells, id, {}, &Cell::before) - 1;
  uint64_t bits = cell->starts;
  for (Id skipped = cell->before; skipped < id; ++skipped) bits &= bits - 1;
  if (bits == 0) return range.end;
  return range.start + ((cell - cells.begin()) * 64 + std::countr_zero(bits)) * 16;
}

Range Blocks::chunk(Id id) const {
  const Part& part = part_of(id);
  const uint64_t start = part.start_of(id);
  if (part.cells.empty()) return part.range;
  const uint64_t granule = (start - part.range.start) / 16;
  const uint64_t later = part.cells[granule / 64].starts >> granule % 64 >> 1;
  return {start, later != 0 ? start + 16 * (1 + std::countr_zero(later)) : part.start_of(id + 1)};
}

Range Blocks::block(Id id) const {
  return block_in(chunk(id), layout_.segments[&part_of(id) - parts_.data()]);
}

}  // namespace hotstack::heap
