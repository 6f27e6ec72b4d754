#include "runtimes/hotspot/code_cache.h"

#include <algorithm>

#include "runtimes/hotspot/encodings.h"

namespace hotstack::hotspot {
namespace {

constexpr uint32_t kMostHeaps = 8;
constexpr int kMostHops = 4096;
constexpr uint8_t kFreeSegment = 0xff;
constexpr uint64_t kLargestBlob = 64 << 20;
constexpr uint64_t kLargestBlobFrame = 1 << 20;
constexpr size_t kMostBlobBytes = 64 << 20;
constexpr size_t kMostStubs = 4096;
constexpr size_t kLongestStubName = 128;

std::string stub_text(const TargetMemory& memory, Address address) {
  return from_symbol(memory.text(address, kLongestStubName).value_or("")).value_or("");
}

}  // namespace

bool CodeCache::contains(Address address) {
  // The bounds grow while the JVM starts, and are final once it has made its first stubs.
  if (call_stub_return_ == Address{} && range_sought_for_ != vm_.snapshot) {
    const TargetMemory memory = vm_.memory();
    const auto& layout = vm_.layout.code_cache;
    const Address call_stub_return = memory.pointer(layout.call_stub_return);
    read_heaps();
    if (vm_.layout.version > 8) {
      range_ = {memory.pointer(layout.low), memory.pointer(layout.high)};
    } else if (!heaps_.empty()) {
      range_ = heaps_.front().range;
    }
    if (!heaps_.empty()) call_stub_return_ = call_stub_return;
    range_sought_for_ = vm_.snapshot;
  }
  return range_.contains(address);
}

void CodeCache::read_heaps() {
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  const Address array = memory.pointer(layout.code_cache.heaps);
  const bool single = layout.version == 8;
  const Address data =
      single ? layout.code_cache.heaps : memory.pointer(array + layout.code_cache.array_data);
  const uint32_t count =
      single ? 1 : memory.read<uint32_t>(array + layout.code_cache.array_length).value_or(0);
  std::vector<Heap> heaps;
  for (uint32_t i = 0; i < std::min(count, kMostHeaps); ++i) {
    const Address heap = memory.pointer(data + i * sizeof(Address));
    const auto& at = layout.code_heap;
    const uint32_t log2_segment = memory.read<uint32_t>(heap + at.log2_segment).value_or(0);
    if (log2_segment < 4 || log2_segment > 16) continue;
    heaps.push_back(
        {{memory.pointer(heap + at.memory + at.low), memory.pointer(heap + at.memory + at.high)},
         memory.pointer(heap + at.segment_map + at.low),
         log2_segment});
  }
  heaps_ = std::move(heaps);
}

// A heap's map has a byte for each segment: how far to go back toward the start of its block.
std::optional<Address> CodeCache::block_of(Address address) {
  const auto heap =
      std::ranges::find_if(heaps_, [&](const Heap& each) { return each.range.contains(address); });
  if (heap == heaps_.end()) return std::nullopt;
  const TargetMemory memory = vm_.memory();
  uint64_t segment = (address - heap->range.start) >> heap->log2_segment;
  for (int hops = 0; hops < kMostHops; ++hops) {
    const uint8_t back = memory.read<uint8_t>(heap->segment_map + segment).value_or(kFreeSegment);
    if (back == kFreeSegment || back > segment) break;
    if (back == 0) return heap->range.start + (segment << heap->log2_segment);
    segment -= back;
  }
  return std::nullopt;
}

std::shared_ptr<Blob> CodeCache::blob_at(Address address) {
  if (!contains(address)) return nullptr;
  const auto known = blobs_.upper_bound(address);
  if (known != blobs_.end() && known->second->range.contains(address)) {
    if (vm_.still_true(*known->second)) return known->second;
    blobs_.erase(known);
  }
  const auto block = block_of(address);
  const std::shared_ptr<Blob> blob = block ? read_blob(*block) : nullptr;
  if (!blob || !blob->range.contains(address)) return nullptr;

  bytes_ += 4 * sizeof(Blob) + (blob->compiled ? blob->compiled->point_table.size() : 0);
  if (bytes_ > kMostBlobBytes) {
    blobs_.clear();
    bytes_ = 0;
  }
  auto overlap = blobs_.upper_bound(blob->range.start);
  while (overlap != blobs_.end() && overlap->second->range.start < blob->range.end) {
    overlap = blobs_.erase(overlap);
    vm_.changed = true;
  }
  return blobs_[blob->range.end] = blob;
}

std::shared_ptr<Blob> CodeCache::read_blob(Address block) {
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  auto blob = std::make_shared<Blob>();
  Evidence& evidence = blob->evidence;
  if (evidence.read<uint8_t>(memory, block + layout.code_heap.block_used) != 1) return nullptr;

  const Address start = block + layout.code_heap.block_size;
  const std::string header = memory.bytes(start, layout.nmethod.size);
  blob->range = {start, start + evidence.take<uint32_t>(header, start, layout.blob.size)};
  blob->name = stub_text(memory, evidence.take<Address>(header, start, layout.blob.name));
  const auto words = evidence.take<int32_t>(header, start, layout.blob.frame_size);
  blob->frame_size = std::max(words, 0) * sizeof(Address);
  if (blob->name.empty() || blob->range.size() > kLargestBlob ||
      blob->frame_size > kLargestBlobFrame) {
    return nullptr;
  }
  if (blob->name == "nmethod" || blob->name == "native nmethod") {
    blob->compiled = read_compiled(start, header, evidence);
    if (!blob->range.contains(blob->compiled->code) ||
        !blob->range.contains(blob->compiled->entry)) {
      return nullptr;
    }
  }
  return vm_.accept(*blob) ? blob : nullptr;
}

Compiled CodeCache::read_compiled(Address start, std::string_view header,
                                  Evidence& evidence) const {
  const auto& at = vm_.layout.nmethod;
  const auto pointer = [&](uint64_t field) { return evidence.take<Address>(header, start, field); };
  const auto number = [&](uint64_t field) { return evidence.take<int32_t>(header, start, field); };
  number(at.compile_id);
  Compiled compiled{.method = pointer(at.method),
                    .on_stack_replacement = number(at.entry_bci) >= 0,
                    .stubs = start + number(at.stubs),
                    .original_pc = number(at.original_pc)};
  Address tables = start;
  if (vm_.layout.version == 8) {
    compiled.code = start + number(at.code);
    compiled.entry = pointer(at.verified_entry);
    compiled.deopt_handler = start + number(at.deopt_handler);
    compiled.deopt_mh_handler = start + number(at.deopt_mh_handler);
    compiled.scopes = start + number(at.scopes);
    compiled.metadata = start + number(at.metadata);
  } else if (vm_.layout.version < 25) {
    compiled.code = pointer(at.code);
    compiled.entry = pointer(at.verified_entry);
    compiled.deopt_handler = pointer(at.deopt_handler);
    compiled.deopt_mh_handler = pointer(at.deopt_mh_handler);
    compiled.scopes = pointer(at.scopes);
    compiled.metadata = start + number(at.metadata);
  } else {
    tables = pointer(at.immutable_data);
    compiled.code = start + number(at.code);
    compiled.entry = compiled.code + evidence.take<uint16_t>(header, start, at.verified_entry);
    compiled.deopt_handler = start + number(at.deopt_handler);
    compiled.deopt_mh_handler = start + number(at.deopt_mh_handler);
    compiled.scopes = tables + number(at.scopes);
    compiled.metadata = pointer(at.metadata) + number(at.relocation_size);
  }
  if (compiled.on_stack_replacement) compiled.entry = pointer(at.osr_entry);
  compiled.point_table = {tables + number(at.pcs), tables + number(at.pcs_end)};
  return compiled;
}

// The list is newest first, and stubs are never freed.
void CodeCache::read_stubs() {
  struct StubCodeDesc {
    Address next, group, name, start, end;
  };
  const TargetMemory memory = vm_.memory();
  const Address newest = memory.pointer(stub_list_);
  Address next = newest;
  for (size_t count = 0; next != newest_stub_ && count < kMostStubs; ++count) {
    auto stub = memory.read<StubCodeDesc>(next);
    if (!stub) break;
    if (vm_.layout.version == 8) {  // it has a number before the range
      stub->start = stub->end;
      stub->end = memory.pointer(next + sizeof(StubCodeDesc));
    }
    if (range_.contains(stub->start) && range_.contains(stub->end) && stubs_.size() < kMostStubs) {
      std::string name = stub_text(memory, stub->name);
      if (!name.empty()) stubs_[stub->end] = {stub->start, std::move(name)};
    }
    next = stub->next;
  }
  newest_stub_ = newest;
}

std::string CodeCache::stub_name(const Blob& blob, Address address) {
  const auto find = [&] {
    const auto stub = stubs_.upper_bound(address);
    const bool found = stub != stubs_.end() && stub->second.start <= address &&
                       blob.range.contains(stub->second.start);
    return found ? &stub->second : nullptr;
  };
  if (find() == nullptr && stub_list_ != Address{}) read_stubs();
  if (const Stub* stub = find()) return stub->name;
  return address + 1 == call_stub_return_ ? "call_stub" : blob.name;
}

}  // namespace hotstack::hotspot
