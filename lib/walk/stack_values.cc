#include "walk/stack_values.h"

#include <algorithm>
#include <array>

#include "arch/function_arguments.h"
#include "arch/instruction.h"
#include "arch/kernel_interface.h"
#include "modules/snapshot_code.h"

namespace hotstack {
namespace {

constexpr uint64_t kMostCopiedForValues = 1 << 20;
constexpr uint64_t kLargestFrameWithValues = 64 << 20;  // a larger step is one to another stack
constexpr size_t kMostReportedBytes = 32 << 20;

// A call may have overwritten the others, whatever the compiler says of the code before its end.
Registers surviving_registers(const RawFrame& frame) {
  Registers registers = frame.registers;
  if (!frame.code.is_return()) return registers;
  const std::array<uint64_t, 6> any{};
  const Registers in_system_call = registers_of({}, {}, any);
  for (unsigned number = 0; number < kRegisterCount; ++number) {
    const bool survives = (kCalleeSaved >> number & 1) != 0 || number == kStackPointer ||
                          (frame.found == Found::registers && in_system_call.get(number));
    if (!survives) registers.set(number, std::nullopt);
  }
  return registers;
}

// `caller` is null for the last frame.
values::FrameState state_of_frame(const RawFrame& frame, const RawFrame* caller, CodeMap& code) {
  values::FrameState state{surviving_registers(frame)};
  const auto shape = code.frame_shape_at(frame.code.inside());
  const UnwindRule* rule = shape ? nullptr : code.rule_at(frame.code.inside());
  const bool plain = shape ? shape->role != FrameShape::Role::switches_stack
                           : rule != nullptr && !rule->signal_frame;
  if (plain && caller != nullptr && caller->found != Found::scan)
    state.cfa = caller->registers.sp();
  if (rule == nullptr || !rule->cfa) return state;

  // Either gives the other. That is how the frame pointer of a sleeping thread becomes known.
  const auto bytes = static_cast<uint64_t>(rule->cfa->bytes);
  if (const auto base = state.registers.get(rule->cfa->from)) {
    state.cfa = Address{*base + bytes};
  } else if (state.cfa) {
    state.registers.set(rule->cfa->from, state.cfa->value - bytes);
  }
  if (!frame.code.is_return()) {
    using enum Instruction::Effect;
    const auto next = decode_instruction(code.bytes_at(frame.code.value(), Instruction::kLongest));
    if (next.effect == pop || next.effect == pop_fp || next.effect == ret)
      state.unsettled = UINT64_MAX;
  }
  return state;
}

values::StackCopy copy_frames(const Snapshot& snapshot,
                              const std::vector<const RawFrame*>& frames) {
  values::StackCopy copy;
  uint64_t room = kMostCopiedForValues;
  const auto add = [&](Address start, uint64_t size) {
    const std::string_view bytes = snapshot.memory.bytes_at(start, std::min(size, room));
    if (!bytes.empty()) copy.parts.try_emplace(start, bytes);
    room -= bytes.size();
    return bytes.size() == size;
  };
  for (size_t i = 0; i < frames.size(); ++i) {
    const Address sp = frames[i]->registers.sp();
    const uint64_t step = i + 1 < frames.size() ? frames[i + 1]->registers.sp() - sp : UINT64_MAX;
    const uint64_t size = step <= kLargestFrameWithValues ? step : kPageSize;
    Address start = sp;
    if (!frames[i]->code.is_return() || i == 0) {
      start = sp - kRedZone;
      // The red zone may begin on another page, which is copied apart.
      if (!add(start, kRedZone) && start < sp.page()) add(sp.page(), sp - sp.page());
    }
    add(sp, size);
    const Address end = step <= kLargestFrameWithValues ? sp + step : sp;
    if (!copy.frames.empty() && copy.frames.back().end == start) {
      copy.frames.back().end = end;
    } else {
      copy.frames.push_back({start, end});
    }
  }
  return copy;
}

// An event's arguments often point to constants, which their file still has if the process has
// ended.
void copy_constants(const Registers& registers, AddressSpace& space, pid_t tid,
                    values::StackCopy& copy) {
  constexpr size_t kLongestConstant = 1024;
  for (const ArgumentRegister& argument : argument_registers()) {
    const Address address{registers.get(argument.number).value_or(0)};
    const auto holds = [&](const Mapping& part) { return part.range.contains(address); };
    for (const std::shared_ptr<Region>& region : space.regions()) {
      if (!region->header || std::ranges::none_of(region->parts, holds)) continue;
      LoadedModule* module = space.module_of(*region, tid);
      if (module == nullptr || !module->has_file()) break;
      const uint64_t in_file = address - *region->header + module->address_of(0);
      std::string bytes = module->bytes_at(in_file, kLongestConstant);
      if (!bytes.empty() && !module->is_variable(in_file) &&
          !module->is_variable(in_file + bytes.size() - 1))
        copy.parts.try_emplace(address, std::move(bytes));
      break;
    }
  }
}

values::StackMemory::PageReader page_reader(WalkedProcess& process, pid_t tid) {
  CopyPlan plan;
  process.space.prepare(plan);
  // A read below the main thread's stack would make that grow.
  AddressRange below_stack{{}, plan.stack_floor};
  if (plan.readable) {
    const auto stack =
        std::ranges::upper_bound(*plan.readable, plan.stack_floor, {}, &AddressRange::end);
    if (stack != plan.readable->begin()) below_stack.start = std::prev(stack)->end;
  }
  constexpr uint64_t kFurthestGrowth = uint64_t{1} << 30;
  if (below_stack.size() > kFurthestGrowth) below_stack.start = below_stack.end - kFurthestGrowth;
  return
      [memory = TargetMemory(process.access, tid), below_stack](const std::vector<Address>& pages) {
        std::vector<std::string> bytes(pages.size(), std::string(kPageSize, '\0'));
        std::vector<Transfer> transfers;
        std::vector<std::string*> filled;
        for (size_t i = 0; i < pages.size(); ++i) {
          // Garbage points anywhere, and the kernel refuses a whole list for one such address.
          if (pages[i].value >> 56 != 0 || below_stack.contains(pages[i])) {
            bytes[i].clear();
            continue;
          }
          transfers.push_back({{pages[i], pages[i] + kPageSize}, bytes[i].data()});
          filled.push_back(&bytes[i]);
        }
        memory.gather(transfers);
        for (size_t i = 0; i < filled.size(); ++i) filled[i]->resize(transfers[i].copied);
        return bytes;
      };
}

}  // namespace

void read_values(const Snapshot& snapshot, std::span<const WalkedFrame> frames, pid_t tid,
                 WalkedProcess& process, ValueOptions options) {
  std::vector<const RawFrame*> raw;
  for (const WalkedFrame& frame : frames) {
    if (frame.raw) raw.push_back(&*frame.raw);
  }
  ValueRequest request{.copy = copy_frames(snapshot, raw), .read_pages = page_reader(process, tid)};
  if (snapshot.source == Snapshot::Source::perf)
    copy_constants(snapshot.registers, process.space, tid, request.copy);
  SnapshotCode code(process.space, snapshot, tid);
  size_t next = 0;  // in `raw`
  size_t shown = 0;
  bool guessed = false;
  for (const WalkedFrame& frame : frames) {
    next += frame.raw ? 1 : 0;
    // One more, for what it knows of its callee's arguments.
    if (shown > options.most_frames) break;
    shown += frame.place ? 1 : 0;
    ValueRequest::Step& step = request.steps.emplace_back();
    step.shown = frame.place.has_value();
    step.values.place = frame.place.value_or(0);
    step.values.lack = kNoDebugInformation;
    if (frame.of_runtime) {
      step.values.scopes = {{"", frame.of_runtime->lack, frame.of_runtime->variables}};
    } else if (!frame.raw) {
      step.values.lack = "its variables are not read";
    }
    guessed = guessed || (frame.raw && frame.raw->found == Found::scan);
    const auto at = frame.raw && frame.place ? code.locate(frame.raw->code.inside()) : std::nullopt;
    if (!at || at->module == nullptr || !at->module->has_file()) continue;
    const bool uncertain = guessed || frame.raw->found == Found::function;
    if (uncertain || at->module->stalled()) {
      step.values.lack = uncertain ? "the frame is not certain" : "its file cannot be read";
      continue;
    }
    step.code = FilePlace{.module = at->module->source(), .address = at->address};
    step.frame = {state_of_frame(*frame.raw, next < raw.size() ? raw[next] : nullptr, code),
                  at->address, frame.raw->code.is_return()};
    step.frame.state.bias = frame.raw->code.inside().value - at->address;
  }
  request.options = std::move(options);
  process.all.places.ask(std::move(request));
}

void report_values(const Snapshot& snapshot, std::span<const WalkedFrame> frames, pid_t tid,
                   WalkedProcess& process, const message::ValuesSeen& whose,
                   std::function<bool()> stands_still) {
  if (frames.empty()) return;
  const auto done = [&sink = process.all.sink, total = process.all.bytes_of_values,
                     whose](std::vector<message::PlaceValues> places) {
    if (*total > kMostReportedBytes) {
      return sink.report(message::Warning{"some threads have no values: there are too many"});
    }
    for (const message::PlaceValues& place : places) *total += size_of_values(place);
    sink.report(message::ValuesSeen{whose.process, whose.tid, whose.task, std::move(places)});
  };
  read_values(snapshot, frames, tid, process,
              {.stands_still = std::move(stands_still), .done = done});
}

}  // namespace hotstack
