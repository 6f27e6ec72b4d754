#include "runtimes/hotspot/hotspot.h"
#include "runtimes/julia/julia.h"
#include "runtimes/python/python.h"
#include "runtimes/runtime.h"

namespace hotstack {

std::span<const RuntimeDetector> runtime_detectors() {
  static const std::vector<RuntimeDetector> detectors = {
      // One line a runtime.
      detect_hotspot,
      detect_julia,
      python::detect,
  };
  return detectors;
}

}  // namespace hotstack
