// Reads large blocks that a stop would cut short. A line of input makes it print the reads that
// came back whole, those that did not, and how often it has given up the CPU of its own accord.
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "targets/target.h"

static atomic_long whole;
static atomic_long cut;
static atomic_long pauses;

FRAME void compute(void) { burn(3000000); }

FRAME void* reader(void* unused) {
  enum { kSize = 16 << 20 };
  char* block = memset(malloc(kSize), 1, kSize);
  const int zeros = open("/dev/zero", O_RDONLY);
  say_ready();  // which may wait for the pipe's lock
  struct rusage first;
  getrusage(RUSAGE_THREAD, &first);
  for (struct rusage usage;;) {
    ++*(read(zeros, block, kSize) == kSize ? &whole : &cut);
    compute();
    getrusage(RUSAGE_THREAD, &usage);
    pauses = usage.ru_nvcsw - first.ru_nvcsw;
  }
  return unused;
}

int main(void) {
  start_thread_at(reader, NULL);
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    dprintf(STDOUT_FILENO, "counts %ld %ld %ld\n", (long)whole, (long)cut, (long)pauses);
  }
  _exit(0);
}
