#include "analyze/findings/heap_damage.h"

#include <fmt/format.h>

#include "analyze/words.h"

namespace hotstack {

std::string damage_words(const HeapDamage& damage) {
  if (damage.address == 0 && damage.part == "double-free")
    return "malloc found that a block was freed twice.";
  if (damage.address == 0) {
    return "one of malloc's lists of free blocks begins with a bad pointer, as after a write to a "
           "block that was freed.";
  }
  if (damage.part == "double-free")
    return fmt::format("the block at {:#x} was freed twice.", damage.address);
  const std::string before =
      fmt::format("the block before it, at {:#x} ({} bytes, {})", damage.before,
                  grouped_digits(damage.before_bytes), damage.before_content);
  if (damage.part == "header") {
    return fmt::format("the header of the block at {:#x} is overwritten{}.", damage.address,
                       damage.before != 0 ? ", most likely by running over " + before : "");
  }
  return fmt::format("the block at {:#x} was written to after it was freed{}.", damage.address,
                     damage.before != 0 ? ", or from " + before : "");
}

Finding damage_finding(pid_t pid, const HeapDamage& damage) {
  Finding finding{.kind = FindingKind::heap_damage,
                  .pid = pid,
                  .text = "Heap damage: " + damage_words(damage),
                  .facts = {{"part", damage.part}}};
  if (damage.address != 0)
    finding.facts.push_back({"address", fmt::format("{:#x}", damage.address)});
  if (damage.before != 0) {
    finding.facts.push_back({"before_address", fmt::format("{:#x}", damage.before)});
    finding.facts.push_back({"before_bytes", static_cast<int64_t>(damage.before_bytes)});
    finding.facts.push_back({"before_content", damage.before_content});
  }
  return finding;
}

}  // namespace hotstack
