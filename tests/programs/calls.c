// Spins in leaf < middle < outer < main, none of them inlined, among stale return addresses.
#include <stdio.h>

#define APART __attribute__((noinline))

static volatile unsigned sink;

// It has no frame, even where frame pointers are kept.
APART static void leaf(void) {
  while (sink != 1) sink += 2;
}

APART static void middle(void) {
  volatile char untouched[2048];
  untouched[0] = 0;
  leaf();
  sink = untouched[0];
}

APART static void finished_long_ago(int depth) {
  if (depth > 0) finished_long_ago(depth - 1);
  sink = 0;
}

APART static void outer(void) {
  puts("ready");
  fflush(stdout);
  finished_long_ago(100);
  for (;;) middle();
}

int main(void) {
  if (sink == 0) outer();
}
