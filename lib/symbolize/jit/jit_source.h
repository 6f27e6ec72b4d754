#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "arch/address.h"
#include "os/clock.h"
#include "profile/frame.h"

namespace hotstack {

// When a sample was taken. A JIT compiler reuses addresses, so an address alone names nothing.
struct JitMoment {
  Instant time = Instant::max();
  uint64_t perf_map_size = UINT64_MAX;  // a perf map has no times, only an order
};

// Gives that many bytes of the target's memory, or fewer.
using MemoryReader = std::function<std::string(Address, size_t)>;

// One way in which a process tells the names of the code that it generates. It belongs to the
// naming thread.
class JitSource {
 public:
  virtual ~JitSource() = default;

  // Reads what is new. It may wait for the target's filesystem or memory.
  virtual void update() = 0;
  // Innermost first; none if this source does not know the address.
  virtual std::vector<Frame> name(Address address, const JitMoment& moment) = 0;
  // What was wrong with the source, or nothing.
  const std::string& problem() const { return problem_; }

 protected:
  void report(const std::string& problem) {
    if (problem_.empty()) problem_ = problem;
  }

 private:
  std::string problem_;
};

}  // namespace hotstack
