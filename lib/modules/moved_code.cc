#include "modules/moved_code.h"

#include <algorithm>

namespace hotstack {
namespace {

bool are_of_one_file(const Mapping& a, const Mapping& b) {
  return a.inode != 0 && a.inode == b.inode && a.device == b.device;
}

// Huge pages show as a deleted file.
bool may_be_copy(const Mapping& mapping) {
  return mapping.executable && (mapping.inode == 0 ? mapping.path != "[vdso]" : mapping.deleted);
}

}  // namespace

void claim_moved_code(std::vector<Mapping>& mappings) {
  // Backwards, since several copies may follow each other.
  for (size_t i = mappings.size(); i-- > 1;) {
    const Mapping& rest = mappings[i];
    Mapping& copy = mappings[i - 1];
    if (rest.inode == 0 || rest.offset == 0 || !may_be_copy(copy) || are_of_one_file(copy, rest)) {
      continue;
    }
    const bool has_head =
        i > 1 && (are_of_one_file(mappings[i - 2], rest) ||
                  (may_be_copy(mappings[i - 2]) && mappings[i - 2].range.end == copy.range.start));
    const uint64_t distance = rest.range.start - copy.range.start;
    // Segments may be aligned to huge pages in memory, and not in the file.
    constexpr uint64_t kMostPadding = 4 << 20;
    if (distance > rest.offset + kMostPadding) continue;
    Mapping claimed = rest;
    claimed.range = copy.range;
    claimed.readable = copy.readable;
    claimed.executable = claimed.moved = true;
    claimed.offset =
        has_head ? std::max(rest.offset - std::min(distance, rest.offset), kPageSize) : 0;
    copy = std::move(claimed);
  }
}

std::vector<AddressRange> probes_in(AddressRange moved) {
  constexpr uint64_t kProbeSize = 64;
  std::vector<AddressRange> probes;
  for (uint64_t offset = moved.size() / 2; offset >= kProbeSize; offset /= 2) {
    probes.push_back({moved.start + offset, moved.start + offset + kProbeSize});
  }
  return probes;
}

}  // namespace hotstack
