#include "runtimes/hotspot/heap/heap_use.h"

namespace hotstack::hotspot {
namespace {

// `base` is the heap, or null where the generations are static.
std::optional<uint64_t> used_by_generations(const TargetMemory& memory, Address base,
                                            const Layout::Generations& layout) {
  if (layout.top == 0) return std::nullopt;
  const Address young = memory.pointer(base + layout.young);
  const Address old = memory.pointer(base + layout.old);
  uint64_t used = 0;
  for (const Address field :
       {young + layout.eden, young + layout.survivors, old + layout.old_space}) {
    const Address space = memory.pointer(field);
    const auto bottom = memory.read<Address>(space + layout.bottom);
    const auto top = memory.read<Address>(space + layout.top);
    if (!bottom || !top || *top < *bottom) return std::nullopt;
    used += *top - *bottom;
  }
  return used;
}

}  // namespace

std::optional<HeapUse> heap_use(const Vm& vm, Flags& flags) {
  const TargetMemory memory = vm.memory();
  const Layout& layout = vm.layout;
  const Address heap = memory.pointer(layout.heap.instance);
  if (heap == Address{}) return std::nullopt;
  std::optional<uint64_t> used;
  if (flags.is_on("UseG1GC") && layout.g1.used != 0) {
    // Without the regions that are being filled.
    const Address counter =
        layout.g1.allocator != 0 ? memory.pointer(heap + layout.g1.allocator) : heap;
    used = memory.read<uint64_t>(counter + layout.g1.used);
  } else if (flags.is_on("UseParallelGC")) {
    used = used_by_generations(memory, {}, layout.parallel);
  } else if (flags.is_on("UseSerialGC") ||
             (layout.version == 8 && !flags.is_on("UseConcMarkSweepGC") &&
              !flags.is_on("UseShenandoahGC"))) {
    // Version 8 sets no flag when it chooses Serial by itself.
    used = used_by_generations(memory, heap, layout.serial);
  }
  const uint64_t most = flags.size("MaxHeapSize");
  if (!used || *used > most) return std::nullopt;
  return HeapUse{.used = *used, .most = most};
}

}  // namespace hotstack::hotspot
