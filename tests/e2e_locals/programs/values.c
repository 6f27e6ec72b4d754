// Variables of each kind, in frames that are in the middle of a call. With an argument, the
// innermost frame spins; otherwise it sleeps.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEEP(x) __asm__ volatile("" : : "g"(x) : "memory")
#define APART __attribute__((noinline))

enum colour { RED, GREEN = 7, BELOW = -2 };

struct order {
  int id;
  const char* item;
  double price;
  struct {
    int x, y;
  } place;
  unsigned urgent : 1;
  int delta : 5;
  union {
    long number;
    const char* word;
  };
};

struct pair {
  long first, second;
};

volatile int spins;

APART void rest(void) {
  volatile long turns = 0;
  puts("ready");
  fflush(stdout);
  while (spins) ++turns;
  for (;;) {
    if (pause() == 0) return;
  }
}

APART void deepest(int depth) {
  if (depth > 0) deepest(depth - 1);
  if (depth == 0) rest();
  KEEP(depth);
}

// Neither argument is kept, and only the caller knows them.
APART long forgetful(long ticket, long depth) {
  KEEP(ticket);
  deepest((int)depth);
  KEEP(0);
  return 0;
}

static inline __attribute__((always_inline)) void folded_in(struct pair halves, int scale) {
  const int answer = 42;
  long doubled = halves.first * scale;
  KEEP(forgetful(777, halves.second));
  KEEP(halves.first);
  KEEP(halves.second);
  KEEP(doubled + answer);
}

APART void kinds(struct order* order, enum colour colour, long seed, long depth) {
  static int calls = 5;
  char name[16] = "tab\there";
  char hostile[] = "\x1b[2J\"</script>\xff";
  char endless[1000];
  int squares[20];
  int8_t small = -3;
  uint64_t huge = UINT64_MAX;
  float ratio = 0.1F;
  bool yes = true;
  const char* wild = (const char*)0x123456789000;
  int grid[2][2] = {{1, 2}, {3, 4}};
  memset(endless, 'x', sizeof endless);
  for (int i = 0; i < 20; ++i) squares[i] = i * i;
  const void* all[] = {&calls, name,   hostile, endless, squares, &small,
                       &huge,  &ratio, &yes,    &wild,   grid};
  KEEP(all);
  ++calls;
  folded_in((struct pair){seed, depth}, 2);
  int later = getpid();
  KEEP(&later);
  KEEP(order);
  KEEP(colour);
}

int main(int argc, char** argv) {
  struct order order = {12, "secret-item", 2.5, {3, 4}, 1, -7, {99}};
  volatile long seed = 1000;
  volatile long depth = argc > 1 && strcmp(argv[1], "deep") == 0 ? 3000 : 0;
  volatile enum colour colour = BELOW;
  spins = argc > 1 && strcmp(argv[1], "spin") == 0;
  kinds(&order, colour, seed, depth);
  return order.id;
}
