// Spins in leaf, inlined into middle, inlined into outer. So do the other chain.* files. Tests find
// a line by the function's name in the comment at its end.
#include <stdio.h>

volatile unsigned sink;

static inline __attribute__((always_inline)) void leaf(unsigned step) {
  for (unsigned i = 0; i < step; ++i) sink += i;  // in leaf
}

static inline __attribute__((always_inline)) void middle(unsigned step) {
  leaf(step);  // in middle
  sink = 1;
}

__attribute__((noinline)) static void outer(unsigned step) {
  middle(step);  // in outer
  sink = 2;
}

// Linked with --gc-sections, this leaves its lines behind at addresses from 0 to beyond outer's.
// That much code is slow to compile, so it is there only on request.
#ifdef LONG
#define TEN(code) code code code code code code code code code code
#else
#define TEN(code) code
#endif
void dropped(void) { TEN(TEN(TEN(sink += 3;))) }

int main(int argc, char** argv) {
  (void)argv;
  puts("ready");
  fflush(stdout);
  for (;;) outer(argc * 100000000U);  // in main
}
