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
  // Whole lines, laid out for the terminal, that stand above it from the next `show` on.
  void set_heading(std::string lines) { heading_ = std::move(lines); }
  void clear();
  static bool is_seen();

 private:
  std::string eraser() const;

  // Work that is over in a moment shows nothing.
  Instant next_ = Clock::now() + std::chrono::milliseconds(200);
  bool shown_ = false;
  std::string heading_;
  std::string shown_heading_;
};

}  // namespace hotstack
