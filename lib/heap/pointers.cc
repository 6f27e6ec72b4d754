#include "heap/pointers.h"

#include <map>

#include "arch/kernel_interface.h"
#include "modules/snapshot_code.h"
#include "os/verbose.h"
#include "unwind/unwind.h"

namespace hotstack::heap {
namespace {

// The main thread's, or one above a guard. Others may share their mapping with anything.
bool is_one_stack(std::span<const Area> areas, const Area& area) {
  if (area.mapping.path == "[stack]") return true;
  const Area* below = area_at(areas, area.range.start - 1);
  return area.anonymous && (below == nullptr || !below->holds_data);
}

// /proc shows none of the registers that calls preserve. Each holds a value of the innermost frame
// that has saved its caller's, and the C library keeps no pointer there that its caller lacks.
int unseen_in_sleeper(AddressSpace& space, Memory& memory, std::span<const Area> areas,
                      const ThreadView& thread) {
  constexpr uint64_t kMostStack = 128 << 10;
  constexpr size_t kMostFrames = 256;
  uint64_t open = kCalleeSaved;
  const Area* area = area_at(areas, thread.sp);
  if (area == nullptr || thread.sp % 8 != 0) return std::popcount(open);
  std::vector<uint64_t> stack(std::min(area->range.end - thread.sp, kMostStack) / 8);
  memory.copy(thread.sp, stack);
  const Snapshot snapshot{
      .source = Snapshot::Source::asleep,
      .taken = Clock::now(),
      .registers = registers_of({thread.sp}, {thread.pc}, {}),
      .memory =
          CopiedMemory({thread.sp}, {reinterpret_cast<char*>(stack.data()), 8 * stack.size()})};
  SnapshotCode code(space, snapshot, thread.tid);
  const Unwound unwound = unwind(snapshot, code, kMostFrames);
  int unseen = 0;
  for (const RawFrame& frame : unwound.frames) {
    const UnwindRule* rule = code.rule_at(frame.code.inside());
    const Area* file = area_at(areas, frame.code.inside().value);
    if (rule == nullptr || file == nullptr || rule->signal_frame) break;
    if (rule->outermost) return unseen;
    uint64_t own = open & rule->saved;
    open &= ~own;
    if (rule->needs_frame_pointer) own &= ~(uint64_t{1} << kFramePointer);
    if (!is_glibc(*file)) unseen += std::popcount(own);
  }
  return unseen + std::popcount(open);
}

}  // namespace

Roots::Roots(const Layout& layout, std::span<const ThreadView> threads) {
  std::map<const Area*, uint64_t> lowest_sp;
  for (const ThreadView& thread : threads) {
    registers.insert(registers.end(), thread.registers.begin(), thread.registers.end());
    const Area* area = area_at(layout.areas, thread.sp);
    if (area == nullptr || layout.segment_at(thread.sp) != nullptr) continue;
    uint64_t& sp = lowest_sp.try_emplace(area, thread.sp).first->second;
    sp = std::min(sp, thread.sp);
  }
  std::vector<Range> of_malloc;
  for (const Segment& segment : layout.segments) of_malloc.push_back(segment.range);
  for (const Arena& arena : layout.arenas) of_malloc.push_back(arena.range);
  std::ranges::sort(of_malloc, {}, &Range::start);

  auto next = of_malloc.begin();
  for (const Area& area : layout.areas) {
    if (!area.holds_data) continue;
    const auto stack = lowest_sp.find(&area);
    const auto add = [&](Range range) {
      if (range.size() == 0) return;
      if (stack == lowest_sp.end()) return data.push_back(range);
      const uint64_t live = (stack->second - kRedZone) & ~uint64_t{7};
      if (range.contains(live) && is_one_stack(layout.areas, area)) {
        dead_stacks.push_back({range.start, live});
        range.start = live;
      }
      stacks.push_back(range);
    };
    Range rest = area.range;
    for (; next != of_malloc.end() && next->start < rest.end; ++next) {
      add({rest.start, next->start});
      rest.start = std::max(rest.start, next->end);
      if (next->end > rest.end) break;
    }
    add(rest);
  }
}

uint64_t unseen_registers(Subject& subject, Memory& memory, std::span<const Area> areas,
                          std::span<const ThreadView> threads) {
  if (!subject.live()) return 0;
  ModuleCache modules({}, [](const ElfFile&) { return std::unique_ptr<LanguageTable>(); });
  AddressSpace space(subject.access(), modules);
  space.refresh(subject.tid());
  uint64_t unseen = 0;
  for (const ThreadView& thread : threads) {
    subject.access();  // for another while, its reads bring no page in
    const bool anywhere = thread.sp == 0 || thread.syscall.empty();
    unseen += anywhere ? kRegisterCount - 2 : unseen_in_sleeper(space, memory, areas, thread);
  }
  verbose("{} threads may have {} pointers in registers that cannot be read", threads.size(),
          unseen);
  return unseen;
}

}  // namespace hotstack::heap
