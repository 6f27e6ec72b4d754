#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "os/tasks/watched_thread.h"

namespace hotstack {

// The files of one filesystem, as one thread reads them. When a read of one is stuck, so would
// reads of the others be, and each would cost its own wait. A crash concerns one file alone.
class FileHazards {
 public:
  explicit FileHazards(Nanos patience) : patience_(patience) {}

  std::shared_ptr<Hazard> add_file() {
    std::erase_if(hazards_, [](const auto& h) { return h.use_count() == 1 && !h->tripped(); });
    return hazards_.emplace_back(std::make_shared<Hazard>(patience_));
  }
  bool stalled() const {
    return std::ranges::any_of(hazards_, [](const auto& h) { return h->stuck() && !h->crashed(); });
  }
  int stalls_passed() const {
    int count = 0;
    for (const auto& hazard : hazards_) count += hazard->late_returns();
    return count;
  }

 private:
  Nanos patience_;
  std::vector<std::shared_ptr<Hazard>> hazards_;
};

}  // namespace hotstack
