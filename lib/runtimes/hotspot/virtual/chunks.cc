#include "runtimes/hotspot/virtual/chunks.h"

#include "profile/interned.h"
#include "runtimes/hotspot/anchor.h"
#include "unwind/return_slot.h"

namespace hotstack::hotspot {
namespace {

// A frame's return address and frame pointer lie just below it.
constexpr uint64_t kLinkSize = 2 * kWordSize;

// A chunk can move, so an interpreted frame has distances in words where it had addresses.
bool walk_chunk(Jvm& jvm, AddressRange frames, const CopiedMemory& memory, MixedStack& stack) {
  const auto from = [&](Address base, Address slot) {
    return base + memory.word_at(slot).value_or(0) * kWordSize;
  };
  Address sp = frames.start;
  Address own_sp = sp;  // an interpreted callee may have moved `sp`
  while (sp + kLinkSize < frames.end) {
    if (stack.frames.size() >= jvm.vm.host.max_depth()) {
      stack.end = StackEnd::max_depth;
      return true;
    }
    const Address pc{memory.word_at(sp - kWordSize).value_or(0)};
    const Address callee = sp;
    if (jvm.interpreter.stage_at(pc)) {
      const Address fp = from(sp - kLinkSize, sp - kLinkSize);
      if (!frames.contains(fp)) return false;
      stack.frames.push_back({frame_at(pc, sp, fp.value, Found::table)});
      if (from(fp, fp - jvm.vm.layout.interpreted_frame.pool_cache - kWordSize) + kWordSize >=
          frames.end)
        return true;
      own_sp = from(fp, fp - kSenderSlot);
      sp = fp + kLinkSize;
    } else {
      const auto blob = jvm.code.blob_at(pc - 1);
      if (!blob || blob->frame_size == 0) return false;
      if (blob->compiled)
        stack.frames.push_back({frame_at(pc, own_sp, std::nullopt, Found::table)});
      sp = own_sp = own_sp + blob->frame_size;
    }
    if (sp <= callee) return false;
  }
  return true;
}

}  // namespace

bool read_chunks(Jvm& jvm, const Object& continuation, CopiedMemory& memory, MixedStack& stack,
                 uint64_t& digest, Evidence& evidence) {
  constexpr int kMostChunks = 256;
  constexpr uint64_t kLargestChunk = 1 << 20;
  Objects& objects = jvm.objects;
  Object chunk = objects.field(continuation, "tail", evidence);
  for (int i = 0; chunk && stack.end == StackEnd::root; ++i) {
    if (i == kMostChunks || !chunk.current || !chunk.is_a("jdk/internal/vm/StackChunk"))
      return false;
    const auto words = [&](std::string_view field) {
      return objects.number<uint32_t>(chunk, field, evidence) * kWordSize;
    };
    uint64_t bottom = words("bottom");
    if (bottom == 0) bottom = words("size") - words("argsize");  // early releases of 21
    const Address start = chunk.address + objects.instance_size(chunk);
    const AddressRange frames{start + words("sp"), start + bottom};
    if (frames.size() > kLargestChunk) return false;
    if (frames.size() > 0) {
      const std::string bytes =
          evidence.bytes(jvm.vm.memory(), frames.start - kLinkSize, frames.size() + kLinkSize);
      digest = hash_of(digest, bytes);
      memory.add(frames.start - kLinkSize, bytes);
      if (!walk_chunk(jvm, frames, memory, stack)) return false;
    }
    chunk = objects.field(chunk, "parent", evidence);
  }
  return true;
}

}  // namespace hotstack::hotspot
