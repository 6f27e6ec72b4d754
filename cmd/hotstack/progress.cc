#include "progress.h"

#include <unistd.h>

#include <algorithm>

#include "console.h"
#include "formats/printable.h"
#include "os/fd.h"

namespace hotstack {
namespace {

bool terminal_is_ours() {
  if (isatty(STDERR_FILENO) == 0 || is_dumb_terminal()) return false;
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

}  // namespace

void Progress::show(const std::string& text) {
  if (Clock::now() < next_) return;
  next_ = Clock::now() + std::chrono::milliseconds(100);
  if (!terminal_is_ours()) return;
  const size_t columns = std::max<size_t>(screen_of(STDERR_FILENO).columns, 2) - 1;
  write_all(STDERR_FILENO, "\r" + std::string(first_columns(printable(text), columns)) + "\x1b[K");
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false) && terminal_is_ours()) write_all(STDERR_FILENO, "\r\x1b[K");
}

}  // namespace hotstack
