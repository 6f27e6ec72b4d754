#include "runtimes/node/heap_use.h"

#include "os/parse.h"

namespace hotstack::nodejs {
namespace {

// The heap keeps its last few lines of log in a ring, to print when it runs out of memory:
// `[41:0x5f0]  8120 ms: Mark-Compact 62.3 (65.1) -> 61.9 (65.4) MB, ...`.
std::optional<uint64_t> size_after_latest_collection(std::string_view heap) {
  constexpr size_t kLongestHead = 100;
  std::optional<uint64_t> size;
  uint64_t latest = 0;
  for (size_t at = 0; (at = heap.find(" ms: ", at + 1)) != heap.npos;) {
    const std::string_view before = heap.substr(0, at);
    const auto time = parse_integer<uint64_t>(before.substr(before.rfind(' ') + 1));
    std::string_view line = heap.substr(at, kLongestHead);
    const size_t end = line.find(") MB");
    line = line.substr(0, end);
    const size_t arrow = line.find(") -> ");
    if (!time || *time < latest || end == line.npos || arrow == line.npos) continue;
    line.remove_prefix(arrow + 5);
    const auto whole = parse_integer<uint32_t>(take_until(line, '.'));
    const auto tenths = parse_integer<uint32_t>(take_until(line, ' '));
    if (!whole || !tenths || *tenths > 9) continue;
    latest = *time;
    size = ((uint64_t{*whole} * 10 + *tenths) << 20) / 10;
  }
  return size;
}

uint64_t limit_of(const TargetMemory& memory, const HeapFields& fields, Address heap) {
  Address value = heap;
  for (const uint64_t offset : fields.limit) value = memory.pointer(value + offset);
  const bool sound = value.value >= 1 << 20 && value.value >> 42 == 0 && value == value.page();
  return !fields.limit.empty() && sound ? value.value : 0;
}

}  // namespace

std::optional<HeapUse> heap_use(const TargetMemory& memory, const HeapFields& fields,
                                Address isolate) {
  constexpr size_t kLargestHeapObject = 16 << 10;
  const Address heap = isolate + fields.heap;
  const auto used = size_after_latest_collection(memory.bytes(heap, kLargestHeapObject));
  if (!used) return std::nullopt;
  // What is beyond the limit is in the young generation.
  const uint64_t most = limit_of(memory, fields, heap);
  return HeapUse{.used = most > 0 ? std::min(*used, most) : *used, .most = most};
}

}  // namespace hotstack::nodejs
