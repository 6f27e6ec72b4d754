// Does what each line of its input says, `WORD COUNT`, and then says "done". With arguments, it
// does that once and ends.
#include <sys/wait.h>

#include "targets/target.h"

struct Config {
  long id;
  int before;
  int limit;
  int after;
  short slots[4];
  char name[64];
};

volatile Config config;
volatile long total;
alignas(16) char pair[16];
thread_local int per_thread;
static volatile int sink;

extern "C" {
FRAME void handle(int id, const char* text) { sink = id + text[0]; }
FRAME void rare(void) { sink = 1; }
FRAME void from_left(int id) { handle(id, "left\033[2J"); }
FRAME void from_right(int id) { handle(id, "right"); }

FRAME void set_limit(int limit) {
  config.limit = limit;  // in set_limit
}
FRAME void set_neighbours(void) {
  config.before = 1;
  config.after = 1;
}
FRAME void fill_pair(void) {
  using Both = char __attribute__((vector_size(16)));
  *reinterpret_cast<volatile Both*>(pair) = Both{1};
}

INLINE void vanished(void) { sink = 2; }
FRAME void absorbs(void) { vanished(); }
INLINE void sometimes(void) { sink = 3; }
void (*volatile sometimes_pointer)(void) = sometimes;
FRAME void calls_both_ways(void) {
  sometimes();
  sometimes_pointer();
}

// As the compiler would name them.
FRAME void whole(void) __asm__("cloned");
FRAME void copy(void) __asm__("cloned.constprop.0");
FRAME void cold(void) __asm__("cloned.cold");
void cold(void) { sink = 4; }
void whole(void) { cold(); }
void copy(void) { sink = 5; }
}

namespace shop {
struct Cart {
  FRAME void add(int count) { sink = count; }
  FRAME void add(const char* name) { sink = name[0]; }
  FRAME void clear() { sink = 0; }
};
}  // namespace shop

static const char* volatile text = "some text";

static void* call_once(void*) {
  from_left(0);
  return nullptr;
}

static void act(const char* word, int round) {
  const auto is = [word](const char* other) { return strcmp(word, other) == 0; };
  if (is("left")) from_left(round + 100);
  if (is("right")) from_right(round);
  if (is("rare")) rare();
  if (is("thread")) pthread_join(start_thread_at(call_once, nullptr), nullptr);
  if (is("fork") && fork() == 0) _exit(call_once(nullptr) != nullptr);
  if (is("fork")) wait(nullptr);
  if (is("limit")) set_limit(41 + round), set_neighbours();
  if (is("pair")) fill_pair();
  if (is("inlined")) absorbs(), calls_both_ways();
  if (is("clones")) whole(), copy();
  if (is("cart"))
    shop::Cart().add(1), shop::Cart().add("a"), shop::Cart().add(2), shop::Cart().clear();
  if (is("span")) sink = static_cast<int>(strspn(text, text));
  if (is("exec")) execl("/proc/self/exe", "probed", nullptr);
}

int main(int argc, char** argv) {
  char word[32];
  int count = 0;
  for (int round = 0; argc == 3 && round < atoi(argv[2]); ++round) act(argv[1], round);
  if (argc == 3) return 7;
  dprintf(STDOUT_FILENO, "ready %p\n", &config.limit);
  while (scanf("%31s %d", word, &count) == 2) {
    const int64_t began = now_ns();
    for (int round = 0; round < count; ++round) act(word, round);
    dprintf(STDOUT_FILENO, "done %ld\n", now_ns() - began);
  }
}
