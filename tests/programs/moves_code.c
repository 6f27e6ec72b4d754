// Copies its code to anonymous memory and puts that in its place, as is done to get huge pages.
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern char _init[];   // NOLINT(bugprone-reserved-identifier)
extern char _etext[];  // NOLINT(bugprone-reserved-identifier)

__attribute__((noinline)) static void rests(void) {
  write(STDOUT_FILENO, "ready\n", 6);
  for (;;) pause();
}

int main(void) {
  char* start = _init - (uintptr_t)_init % 4096;
  const size_t size = (size_t)(_etext - start + 4095) / 4096 * 4096;
  void* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC);
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start) return 1;
  rests();
}
