#pragma once

#include <string>

#include "os/clock.h"

namespace hotstack {

// One line on standard error that is rewritten as work goes on, and gone afterwards. It shows only
// on a terminal of which we are in the foreground.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(const std::string& text);
  void clear();

 private:
  // Work that is over in a moment shows nothing.
  Instant next_ = Clock::now() + std::chrono::milliseconds(200);
  bool shown_ = false;
};

}  // namespace hotstack
