#include "runtimes/runtime.h"

namespace hotstack {

std::span<const RuntimeDetector> runtime_detectors() {
  static const std::vector<RuntimeDetector> detectors = {
      // One line a runtime.
  };
  return detectors;
}

}  // namespace hotstack
