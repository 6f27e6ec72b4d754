#include "runtimes/hotspot/scopes.h"

#include <algorithm>

#include "runtimes/hotspot/encodings.h"

namespace hotstack::hotspot {
namespace {

constexpr uint64_t kLargestPointTable = 16 << 20;
constexpr size_t kDeepestInlining = 256;

const Compiled::Point* point_from(Vm& vm, Compiled& compiled, Address address) {
  if (!compiled.points) {
    const auto& layout = vm.layout.pc_desc;
    const uint64_t size = std::min(compiled.point_table.size(), kLargestPointTable);
    const std::string table = vm.memory().bytes(compiled.point_table.start, size);
    if (table.size() != size) return nullptr;
    std::vector<Compiled::Point> points;
    for (uint64_t at = 0; at + layout.size <= size; at += layout.size) {
      const uint32_t scope = value_in<uint32_t>(table, at + layout.scope).value_or(0);
      if (scope != 0)
        points.push_back({value_in<uint32_t>(table, at + layout.pc).value_or(0), scope});
    }
    std::ranges::sort(points, {}, &Compiled::Point::offset);
    compiled.points = std::move(points);
  }
  const auto next = std::ranges::lower_bound(*compiled.points, address - compiled.code, {},
                                             &Compiled::Point::offset);
  return next != compiled.points->end() ? &*next : nullptr;
}

}  // namespace

std::optional<uint32_t> scope_at(Vm& vm, Compiled& compiled, Address address) {
  const Compiled::Point* point = point_from(vm, compiled, address);
  if (point == nullptr || compiled.code + point->offset != address) return std::nullopt;
  return point->scope;
}

std::optional<uint32_t> scope_after(Vm& vm, Compiled& compiled, Address address) {
  const Compiled::Point* point = point_from(vm, compiled, address);
  return point != nullptr ? std::optional(point->scope) : std::nullopt;
}

// A scope begins with three numbers: its caller's scope, its method's index in the metadata, from
// 1, and its bytecode's index plus 1.
std::optional<PlaceId> place_of_scope(Vm& vm, Methods& methods, Blob& blob, Compiled& compiled,
                                      uint32_t scope) {
  if (const auto known = compiled.places.find(scope); known != compiled.places.end()) {
    return known->second;
  }
  const TargetMemory memory = vm.memory();
  std::vector<Frame> frames;
  Address outermost;
  for (uint32_t next = scope; next != 0;) {
    const std::string bytes = memory.bytes(compiled.scopes + next, 15);
    ByteReader reader(bytes);
    next = read_unsigned5(reader, vm.layout.version);
    const uint64_t index = read_unsigned5(reader, vm.layout.version);
    const uint32_t bci = std::max(read_unsigned5(reader, vm.layout.version), 1U) - 1;
    if (!reader.ok() || index == 0 || frames.size() == kDeepestInlining) return std::nullopt;
    outermost = memory.pointer(compiled.metadata + (index - 1) * sizeof(Address));
    const auto method = methods.at(outermost);
    if (!method || bci > method->bytecodes.size()) return std::nullopt;
    frames.push_back(methods.frame_of(*method, bci));
    frames.back().inlined = next != 0;
  }
  if (outermost != compiled.method || !blob.evidence.holds(memory)) return std::nullopt;
  return compiled.places[scope] = methods.place(std::move(frames));
}

}  // namespace hotstack::hotspot
