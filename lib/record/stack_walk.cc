#include "record/stack_walk.h"

#include "record/snapshot_code.h"
#include "unwind/unwind.h"

namespace hotstack {
namespace {

void add_kernel_frames(const Snapshot& snapshot, Places& places, message::Sample& sample) {
  for (const std::string& function : snapshot.kernel_functions) {
    sample.stack.push_back({places.in_kernel(function)});
  }
  // All but the first are return addresses.
  for (const uint64_t address : snapshot.kernel_addresses) {
    sample.stack.push_back({places.in_kernel(address - (sample.stack.empty() ? 0 : 1))});
  }
}

}  // namespace

StackWalk walk_stack(const Snapshot& snapshot, pid_t tid, size_t max_depth, AddressSpace& space,
                     Places& places, CopyPlan& plan) {
  std::optional<SnapshotCode> code(std::in_place, space, snapshot, tid);
  Unwound unwound = unwind(snapshot, *code, max_depth);
  // Memory can be lacking because a mapping has grown, or because a stack is new.
  const bool perf = snapshot.source == Snapshot::Source::perf;
  const bool puzzled =
      code->stale() || unwound.end == StackEnd::unknown_code || (unwound.missing && !perf);
  if (puzzled && space.refreshed() < snapshot.taken && space.refresh(tid).code == 0) {
    code.emplace(space, snapshot, tid);
    unwound = unwind(snapshot, *code, max_depth);
  }

  StackWalk walk{.sample = {.end = unwound.end, .state = snapshot.state, .call = snapshot.call},
                 .lacked_memory = unwound.missing.has_value(),
                 .doubted_code = code->unwitnessed() ||
                                 (code->stale() && unwound.end == StackEnd::unknown_code)};
  add_kernel_frames(snapshot, places, walk.sample);
  GeneratedCode* generated = nullptr;
  const auto in_generated_code = [&](Address address) {
    constexpr size_t kAround = 12;
    if (generated == nullptr) generated = &space.generated_code(tid, snapshot.taken);
    const Address from = std::max(address - kAround, address.page());
    return places.in_generated_code(*generated, address, code->bytes_at(from, 2 * kAround));
  };
  for (const RawFrame& frame : unwound.frames) {
    const auto at = code->locate(frame.code.inside());
    if (!at) break;
    const LoadedModule* module = at->module;
    walk.sample.stack.push_back({module != nullptr ? places.in_module(*module, at->address)
                                                   : in_generated_code({at->address}),
                                 frame.found == Found::scan});
    if (module != nullptr && &frame == &unwound.frames.back() &&
        unwound.end == StackEnd::no_unwind_info && module->stalled()) {
      walk.sample.end = StackEnd::blocked;
    }
  }
  if (snapshot.has_registers() && !perf) {
    plan.learn(snapshot.registers.sp(), unwound.read, unwound.missing);
  }
  return walk;
}

}  // namespace hotstack
