#include "progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "formats/printable.h"
#include "os/fd.h"
#include "output_options.h"

namespace hotstack {
namespace {

bool terminal_is_ours() {
  const char* kind = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (kind != nullptr && std::string_view(kind) == "dumb")) {
    return false;
  }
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
