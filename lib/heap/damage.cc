#include "heap/damage.h"

#include <set>

#include "os/verbose.h"

namespace hotstack::heap {
namespace {

using Part = Oddity::Part;

// A size that is too large leads into the middle of a later block, where the walk then fails.
Oddity blame_size_before(Memory& memory, const Layout& layout, Oddity oddity) {
  constexpr uint64_t kFurthest = 64 << 10;
  const Segment* segment = layout.segment_at(oddity.chunk);
  if (oddity.before == 0 || segment == nullptr) return oddity;
  const uint64_t end = std::min(oddity.chunk, oddity.before + kFurthest);
  for (uint64_t start = oddity.before + kLeastChunk; start < end; start += 16) {
    if (!chunks_follow(memory, *segment, start, oddity.chunk)) continue;
    return {.chunk = oddity.before, .before = oddity.before_that};
  }
  return oddity;
}

// A link is not to blame if it is the header of the next in the list that is wrong.
uint64_t chunk_linked_by(const Oddity& oddity, const Blocks& blocks) {
  if (oddity.value == 0) return 0;
  const uint64_t link = oddity.chunk == 0 ? oddity.value : revealed(oddity.value, oddity.slot);
  for (const uint64_t chunk : {link - kHeaderSize, link}) {
    if (blocks.starting_at(chunk) != Blocks::kNone) return chunk;
  }
  return 0;
}

}  // namespace

bool may_be_in_malloc(const ThreadView& thread, std::span<const Area> areas,
                      const std::string& file) {
  if (thread.pc == 0) return true;
  const Area* code = area_at(areas, thread.pc);
  if (code == nullptr || code->mapping.path != file) return false;
  constexpr std::string_view kOfMalloc[] = {"",       "brk",      "mmap",   "munmap",
                                            "mremap", "mprotect", "madvise"};
  return std::ranges::count(kOfMalloc, thread.syscall) > 0;
}

int DamageSearch::witnesses_in(Memory& memory, const Pass& pass, const Oddity& oddity,
                               bool ran) const {
  if (crash_.in_malloc) return kWitnesses;
  const bool quiet = std::ranges::none_of(pass.threads, [&](const ThreadView& thread) {
    return thread.tid != crash_.tid && may_be_in_malloc(thread, pass.layout.areas, file_);
  });
  // A cached chunk is in order before it is linked, so it needs no lock.
  if (oddity.arena == 0) return ran ? 1 : kWitnesses;
  const bool locked = static_cast<uint32_t>(memory.fresh_word(oddity.arena)) != 0;
  if (locked && !(quiet && crash_.tid != 0)) return 0;
  if (ran) return 1;
  // A process with one thread takes no locks.
  return quiet || pass.threads.size() > 1 ? kWitnesses : 0;
}

void DamageSearch::add(Memory& memory, const Pass& pass, bool ran) {
  if (std::exchange(first_, false)) {
    for (const Oddity& oddity : pass.oddities) candidates_.push_back({oddity});
  }
  std::erase_if(candidates_, [&](Candidate& candidate) {
    Oddity& known = candidate.oddity;
    const auto again = std::ranges::find_if(pass.oddities, [&](const Oddity& one) {
      return one.slot == known.slot && one.value == known.value && one.part == known.part;
    });
    if (again == pass.oddities.end() || memory.fresh_word(known.slot) != known.value) return true;
    if (again->sure_of_place) known = *again;
    candidate.witnesses += witnesses_in(memory, pass, known, ran);
    return false;
  });
  verbose("{} words in malloc's records look wrong; {} have in every pass", pass.oddities.size(),
          candidates_.size());
}

bool DamageSearch::witnessed() const {
  return std::ranges::all_of(candidates_, [](const Candidate& candidate) {
    return candidate.witnesses >= kWitnesses || !candidate.oddity.sure_of_place;
  });
}

std::vector<HeapDamage> DamageSearch::conclude(Memory& memory, Blocks& blocks,
                                               Census& census) const {
  constexpr size_t kMostReported = 16;
  constexpr std::string_view kParts[] = {"header", "free-list", "double-free"};
  const Layout& layout = blocks.layout();
  std::vector<Oddity> sure;
  for (const Candidate& candidate : candidates_) {
    if (candidate.witnesses >= kWitnesses && candidate.oddity.sure_of_place)
      sure.push_back(candidate.oddity);
  }
  std::ranges::stable_sort(sure, {}, &Oddity::part);

  std::vector<HeapDamage> all;
  std::set<uint64_t> named;
  for (Oddity oddity : sure) {
    if (all.size() == kMostReported) break;
    if (oddity.part == Part::header) {
      oddity = blame_size_before(memory, layout, oddity);
    } else if (oddity.part == Part::free_list && oddity.arena == 0) {
      if (const uint64_t next = chunk_linked_by(oddity, blocks)) oddity = {.chunk = next};
      // The same where links are not mixed with addresses.
      if (named.contains(oddity.value) || named.contains(oddity.value - kHeaderSize)) continue;
    }
    if (!named.insert(oddity.chunk).second) continue;
    HeapDamage& damage = all.emplace_back();
    damage.part = kParts[static_cast<size_t>(oddity.part)];
    if (oddity.chunk == 0) continue;
    damage.address = oddity.chunk + kHeaderSize;
    const Segment* segment = layout.segment_at(oddity.chunk);
    const Blocks::Id id = blocks.holding(oddity.chunk - 16);
    const bool known = id != Blocks::kNone && blocks[id].use != Chunk::Use::unknown &&
                       blocks.chunk(id).end == oddity.chunk;
    if (oddity.before == 0 && known) oddity.before = blocks.chunk(id).start;
    if (oddity.before == 0 || segment == nullptr || oddity.before + kLeastChunk > oddity.chunk)
      continue;
    const Range block = block_in({oddity.before, oddity.chunk}, *segment);
    damage.before = block.start;
    damage.before_bytes = block.size();
    damage.before_content = known && blocks[id].use == Chunk::Use::free
                                ? "freed"
                                : census.groups()[census.add(block)].content;
  }
  return all;
}

}  // namespace hotstack::heap
