// Alternates 5 microseconds of work with a cheap system call.
#include <sys/syscall.h>

#include "targets/target.h"

FRAME void work(long rounds) { burn(rounds); }
FRAME void call_kernel(void) { syscall(SYS_getppid); }

int main(void) {
  enum { kTrial = 100000 };
  int64_t fastest = INT64_MAX;
  for (int i = 0; i < 50; ++i) {
    const int64_t start = now_ns();
    work(kTrial);
    const int64_t took = now_ns() - start;
    if (took < fastest) fastest = took;
  }
  say_ready();
  for (const long rounds = kTrial * 5000L / fastest;;) {
    work(rounds);
    call_kernel();
  }
}
