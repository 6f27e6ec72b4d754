#include "runtimes/julia/jit_registry.h"

#include "elf/decompress.h"

namespace hotstack::julia {
namespace {

constexpr uint64_t kLargestJitObject = 128 << 20;
constexpr size_t kMostJitBytes = 256 << 20;
constexpr int kMostFailures = 3;

// The registry begins with a std::map of libstdc++, whose root is at this offset.
constexpr uint64_t kMapRoot = 16;
constexpr int kTallestTree = 64;

// The start of LazyObjectInfo. Julia unpacks it in place when it first needs it for a backtrace.
struct PackedObject {
  Address data;
  uint64_t size;
  uint64_t capacity;
  uint64_t plain_size;  // 0 if it is not packed
};

// The start of llvm::object::Binary.
struct PlainObject {
  uint64_t virtual_table;
  uint64_t type;
  Address data;
  uint64_t size;
};

}  // namespace

// A node of the map, which is in descending order.
struct JitRegistry::Entry {
  uint64_t color;
  Address parent;
  Address higher;
  Address lower;
  Address start;
  Address object;
  uint64_t size;
  uint64_t slide;
};

struct JitRegistry::Search {
  std::optional<Entry> entry;
  bool sound = true;
};

JitRegistry::Search JitRegistry::search(Address address, const TargetMemory& memory) const {
  const Address registry = memory.pointer(variable_);
  if (registry == Address{}) return {};
  auto next = memory.read<Address>(registry + kMapRoot);
  for (int depth = 0; next && depth < kTallestTree; ++depth) {
    if (next == Address{}) return {};
    const auto entry = memory.read<Entry>(*next);
    if (!entry) break;
    if (address >= entry->start && address - entry->start < entry->size) return {entry};
    next = address > entry->start ? entry->higher : entry->lower;
  }
  return {.sound = false};
}

std::string JitRegistry::image_of(Address object, const TargetMemory& memory) const {
  if (!layout_.packed_objects) {
    const auto plain = memory.read<PlainObject>(object);
    return plain && plain->size <= kLargestJitObject ? memory.bytes(plain->data, plain->size) : "";
  }
  const auto packed = memory.read<PackedObject>(object);
  if (!packed || std::max(packed->size, packed->plain_size) > kLargestJitObject) return "";
  std::string bytes = memory.bytes(packed->data, packed->size);
  // Unpacking frees these bytes, and may have done so meanwhile.
  if (memory.pointer(object) != packed->data) return "";
  if (packed->plain_size == 0) return bytes;
  const auto plain = decompress_zlib(bytes, packed->plain_size);
  return plain ? std::string(plain->view()) : "";
}

JitObject* JitRegistry::known(Address address) const {
  const auto next = objects_.upper_bound(address);
  const bool holds = next != objects_.end() && next->second->code().contains(address);
  return holds ? next->second.get() : nullptr;
}

JitObject* JitRegistry::find(Address address, const TargetMemory& memory) {
  if (JitObject* object = known(address)) return object;
  for (int tries = 0; tries < kMostFailures; ++tries) {
    const auto [entry, sound] = search(address, memory);
    if (sound) failures_.erase(Address{});
    // A rotation of the tree can hide an entry for a moment.
    if (sound && !entry) continue;
    const Address start = entry ? entry->start : Address{};
    if (failures_[start] >= kMostFailures) return nullptr;
    auto object = entry ? JitObject::open(image_of(entry->object, memory),
                                          {start, start + entry->size}, entry->slide)
                        : nullptr;
    if (object) {
      failures_.erase(start);
      bytes_ += object->size();
      const Address end = object->code().end;
      objects_.try_emplace(end, std::move(object));
      return known(address);
    }
    // Nothing can be read of a process that has ended, which is no fault of its registry.
    if (!memory.read<Address>(variable_)) return nullptr;
    damaged_ = ++failures_[start] >= kMostFailures || damaged_;
  }
  return nullptr;
}

void JitRegistry::trim() {
  if (bytes_ <= kMostJitBytes) return;
  objects_.clear();
  bytes_ = 0;
}

}  // namespace hotstack::julia
