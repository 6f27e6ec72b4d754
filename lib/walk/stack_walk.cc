#include "walk/stack_walk.h"

#include <fmt/format.h>

#include <algorithm>

#include "modules/snapshot_code.h"
#include "unwind/return_slot.h"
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

// What is left of a place when the function is known, and not which of its calls this is.
void keep_function(std::vector<Frame>& frames) {
  frames.erase(frames.begin(), frames.end() - 1);
  frames[0].line = 0;
}

void add_user_frames(const MixedStack& mixed, SnapshotCode& code, WalkedProcess& process,
                     StackWalk& walk) {
  message::Sample& sample = walk.sample;
  const bool for_values = process.runtimes.wants_values() || mixed.of_probe;
  auto next_values = mixed.values.begin();
  Places& places = process.all.places;
  GeneratedCode* generated = nullptr;
  const auto in_generated_code = [&](Address address, const char* stand_in) {
    constexpr size_t kAround = 12;
    if (generated == nullptr) {
      generated = &process.space.generated_code(mixed.tid, mixed.snapshot.taken);
      generated->explained = process.runtimes.warned();
    }
    const Address from = std::max(address - kAround, address.page());
    return places.in_generated_code(*generated, address, code.bytes_at(from, 2 * kAround),
                                    stand_in);
  };
  const size_t most = sample.stack.size() + process.all.options.max_depth;
  for (const MixedFrame& frame : mixed.frames) {
    const bool guessed = frame.raw.found == Found::scan;
    if (frame.raw.lacks_callee)
      sample.stack.push_back({places.in_runtime({{.function = "[unknown]"}})});
    for (const PlaceId place : frame.places) {
      sample.stack.push_back({static_cast<uint32_t>(place), guessed});
      if (!for_values) continue;
      walk.frames.push_back({static_cast<uint32_t>(place)});
      if (next_values != mixed.values.end() && next_values->place == place)
        walk.frames.back().of_runtime = *next_values++;
    }
    if (for_values) walk.frames.push_back({.raw = frame.raw});
    if (frame.hidden) continue;
    // Another byte of the call, so that it is not the place that has a line.
    const auto at = code.locate(frame.raw.code.inside() - (frame.rename == keep_function ? 1 : 0));
    if (!at) break;
    const LoadedModule* module = at->module;
    sample.stack.push_back({module != nullptr ? places.in_module(*module, at->address, frame.rename)
                                              : in_generated_code({at->address}, frame.stand_in),
                            guessed});
    if (for_values) walk.frames.back().place = sample.stack.back().place;
    if (module != nullptr && &frame == &mixed.frames.back() &&
        mixed.end == StackEnd::no_unwind_info && module->stalled()) {
      sample.end = StackEnd::blocked;
    }
  }
  if (sample.stack.size() > most) {
    sample.stack.resize(most);
    sample.end = StackEnd::max_depth;
  }
}

// A stripped C library has no symbol for it, and it is what tells that a signal came in there.
void name_signal_frame(std::vector<Frame>& frames) {
  if (frames.back().kind == FrameKind::unnamed) frames = {{.function = std::string(kSignalFrame)}};
}

}  // namespace

std::optional<uint32_t> variable_at(Address address, pid_t tid, WalkedProcess& process) {
  // A file's variables come after its code.
  const auto& regions = process.space.regions();
  const auto after = std::ranges::upper_bound(regions, address, {}, &Region::start);
  if (after == regions.begin() || !after[-1]->header) return std::nullopt;
  const std::shared_ptr<Region>& region = after[-1];
  const LoadedModule* module = process.space.module_of(*region, tid);
  if (module == nullptr || !module->has_file() || module->stalled()) return std::nullopt;
  const uint64_t in_file = address - *region->header + module->address_of(0);
  if (!module->is_variable(in_file)) return std::nullopt;
  return process.all.places.in_variable(*module, in_file);
}

StackWalk walk_stack(const Snapshot& snapshot, pid_t tid, WalkedProcess& process, CopyPlan& plan,
                     Occasion occasion, std::span<const uint64_t> sought_locks) {
  AddressSpace& space = process.space;
  ProcessRuntimes& runtimes = process.runtimes;
  std::optional<SnapshotCode> code;
  bool new_runtime = false;  // which had no say in what the snapshot holds
  const auto unwind_afresh = [&] {
    new_runtime = runtimes.update(tid) || new_runtime;
    code.emplace(space, snapshot, tid);
    const auto first = [&](auto&... step) { return runtimes.step(snapshot, step...); };
    return unwind(snapshot, *code, process.all.options.max_depth, first);
  };
  Unwound unwound = unwind_afresh();
  // Memory can be lacking because a mapping has grown, or because a stack is new.
  const bool perf = snapshot.source == Snapshot::Source::perf;
  const bool puzzled =
      code->stale() || unwound.end == StackEnd::unknown_code || (unwound.missing && !perf);
  if (puzzled && space.refreshed() < snapshot.taken && space.refresh(tid).code == 0) {
    unwound = unwind_afresh();
  }

  MixedStack mixed{
      .tid = tid, .snapshot = snapshot, .of_event = occasion != Occasion::tick, .end = unwound.end};
  mixed.of_probe = occasion == Occasion::probe;
  mixed.frames.reserve(unwound.frames.size());
  for (const RawFrame& frame : unwound.frames) mixed.frames.push_back({frame});
  for (size_t i = 0; i < unwound.frames.size(); ++i) {
    // A place keeps its first name, which may come from a stack that is cut just there.
    const bool is_cut_here = i + 1 == unwound.frames.size() && !is_complete(unwound.end);
    if (is_cut_here ? returns_from_signal(unwound.frames[i], *code)
                    : is_signal_frame(unwound.frames, i, *code))
      mixed.frames[i].rename = name_signal_frame;
    if (unwound.frames[i].found == Found::function) mixed.frames[i].rename = keep_function;
  }
  runtimes.describe(mixed);

  StackWalk walk{.sample = {.end = mixed.end,
                            .state = snapshot.state,
                            .call = snapshot.call,
                            .note = std::move(mixed.note),
                            .task = mixed.task},
                 .thread_name = std::move(mixed.thread_name),
                 .lacked_memory = unwound.missing.has_value(),
                 .doubted_code = code->unwitnessed() || new_runtime || mixed.try_again ||
                                 (code->stale() && unwound.end == StackEnd::unknown_code),
                 .runtime_fell_short = mixed.try_again};
  add_kernel_frames(snapshot, process.all.places, walk.sample);
  add_user_frames(mixed, *code, process, walk);
  if (snapshot.call.syscall == "futex" && snapshot.state != ThreadState::running) {
    walk.sample.variable = variable_at({snapshot.call.arguments[0]}, tid, process);
  }
  walk.call = call_at_hand(snapshot, unwound.frames, *code);
  if (snapshot.state == ThreadState::running)
    walk.fault = handled_fault(snapshot, unwound.frames, *code);
  walk.mentions = find_mentions(snapshot, unwound.frames, *code, sought_locks);
  for (LockMention& mention : walk.mentions) mention.tid = tid;
  if (snapshot.has_registers() && !perf) {
    plan.learn(snapshot.registers.sp(), unwound.read, unwound.missing);
  }
  return walk;
}

std::string stray_jump_words(pid_t tid, Address pc) {
  return fmt::format(
      "thread {} jumped to {:#x}, where there is no code; its stack is shown from the latest call "
      "on",
      tid, pc.value);
}

}  // namespace hotstack
