// Burns CPU inside system calls that take seconds and that no stop interrupts, beside a thread that
// spins in its own code.
#include <sys/mman.h>

#include "targets/target.h"

FRAME void* neighbour(void* unused) {
  spin_for_ever();
  return unused;
}

// Each page of the range is mapped to the kernel's one page of zeros, so only page tables are used.
FRAME void populate(void) {
  const size_t size = (size_t)48 << 30;
  char* range = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED || madvise(range, size, MADV_NOHUGEPAGE) != 0) die("mmap");
  say_ready();
  for (;;) {
    if (madvise(range, size, MADV_POPULATE_READ) != 0) die("MADV_POPULATE_READ");
    madvise(range, size, MADV_DONTNEED);
  }
}

int main(void) {
  start_thread_at(neighbour, NULL);
  populate();
}
