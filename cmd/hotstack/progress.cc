#include "progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "console.h"
#include "formats/printable.h"
#include "os/fd.h"

namespace hotstack {

bool Progress::is_seen() {
  if (isatty(STDERR_FILENO) == 0 || is_dumb_terminal()) return false;
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

std::string Progress::eraser() const {
  const auto lines = std::ranges::count(shown_heading_, '\n');
  return lines == 0 ? "\r\x1b[K" : fmt::format("\r\x1b[{}A\x1b[J", lines);
}

void Progress::show(const std::string& text) {
  if (Clock::now() < next_) return;
  next_ = Clock::now() + std::chrono::milliseconds(100);
  if (!is_seen()) return;
  if (heading_ != shown_heading_) write_all(STDERR_FILENO, eraser() + heading_);
  shown_heading_ = heading_;
  const size_t columns = std::max<size_t>(screen_of(STDERR_FILENO).columns, 2) - 1;
  write_all(STDERR_FILENO, "\r" + std::string(first_columns(printable(text), columns)) + "\x1b[K");
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false) && is_seen()) write_all(STDERR_FILENO, eraser());
  shown_heading_.clear();
}

}  // namespace hotstack
