#include "elf/function_sweep.h"

#include <algorithm>

#include "arch/instruction.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

// `visit` gets each instruction, and the address after it.
template <class Visit>
void sweep_code(const Section& section, Visit&& visit) {
  for (InstructionSweep sweep(section.bytes); const auto instruction = sweep.next();) {
    visit(*instruction, section.range.start + sweep.offset());
  }
}

}  // namespace

FunctionSweep::FunctionSweep(const ElfFile& file) : file_(file) {
  using enum Instruction::Effect;
  for (const Section& section : file.sections()) {
    if (!section.executable() || !may_spend_memory(section.bytes.size())) continue;
    std::vector<uint64_t> called{section.range.start, UINT64_MAX};
    sweep_code(section, [&](const Instruction& instruction, uint64_t end) {
      const uint64_t target = end + instruction.amount;
      if (instruction.effect == call && instruction.amount != 0 && section.range.contains(target)) {
        called.push_back(target);
      }
    });
    std::ranges::sort(called);
    starts_.insert(starts_.end(), called.begin(), called.end());

    uint64_t reach = 0;  // of the jumps within the function so far
    bool between = false;
    sweep_code(section, [&](const Instruction& instruction, uint64_t end) {
      const auto [effect, size, amount, slots] = instruction;
      if (effect == padding || size == 0) return;
      if (between && end - size > reach) starts_.push_back(end - size);
      // A jump beyond the next function that is called is a tail call.
      if ((effect == jump || effect == branch) && end != UINT64_MAX &&
          end + amount < *std::ranges::lower_bound(called, end)) {
        reach = std::max(reach, end + amount);
      }
      between = effect == ret || effect == jump || effect == jump_indirect;
    });
  }
  std::ranges::sort(starts_);
}

uint64_t FunctionSweep::start_of(uint64_t address) const {
  const auto after = std::ranges::upper_bound(starts_, address);
  return file_.is_code(address) && after != starts_.begin() ? *std::prev(after) : address;
}

}  // namespace hotstack
