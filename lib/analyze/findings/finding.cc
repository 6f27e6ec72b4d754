#include "analyze/findings/finding.h"

namespace hotstack {

std::string_view describe(FindingKind kind) {
  switch (kind) {
    case FindingKind::spin:
      return "spin";
    case FindingKind::deadlock:
      return "deadlock";
    case FindingKind::contention:
      return "contention";
    case FindingKind::uninterruptible:
      return "uninterruptible";
    case FindingKind::stuck_fork:
      return "stuck-fork";
    case FindingKind::stopped:
      return "stopped";
    case FindingKind::frozen:
      return "frozen";
    case FindingKind::limit:
      return "limit";
    case FindingKind::memory_growth:
      return "memory-growth";
    case FindingKind::outlier:
      return "outlier";
    case FindingKind::compiling:
      return "compiling";
    case FindingKind::blocked:
      return "blocked";
    case FindingKind::retry:
      return "retry";
    case FindingKind::descriptor_growth:
      return "descriptor-growth";
    case FindingKind::task_growth:
      return "task-growth";
    case FindingKind::gc:
      return "gc";
    case FindingKind::leak:
      return "leak";
    case FindingKind::heap_damage:
      return "heap-damage";
    case FindingKind::crash:
      break;
  }
  return "crash";
}

}  // namespace hotstack
