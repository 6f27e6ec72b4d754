// `many_mappings COUNT`: spins in a process with COUNT executable mappings, as a JIT compiler or a
// host of plugins has them. Half are anonymous, and half are pages of the program's own file.
#include <fcntl.h>
#include <sys/mman.h>

#include "targets/target.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int file = open("/proc/self/exe", O_RDONLY);
  // Neighbours differ, or the kernel would join them.
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
    const int flags = left % 2 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_PRIVATE;
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, flags, file, 0) == MAP_FAILED) die("mmap");
  }
  say_ready();
  spin_for_ever();
}
