// shapes SHAPE spin|sleep: builds a stack of that shape, from `main` to `stay`, and stays there.
// It is compiled in many ways.
#include <alloca.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "targets/target.h"

static int spinning;
static volatile size_t scratch_size = 40000;

FRAME void stay(void) {
  // Room for locals, which holds the return addresses of earlier calls.
  volatile char locals[200];
  locals[0] = 0;
  say_ready();
  if (spinning) spin_for_ever();
  while (locals[0] == 0) poll(NULL, 0, -1);
}

FRAME void inner(void) { stay(); }
FRAME void plain(void) { inner(); }

FRAME void litter(int depth) {
  if (depth > 0) litter(depth - 1);
}

FRAME void vdso(void) {
  say_ready();
  for (;;) now_ns();
}

FRAME void handler(int number) {
  (void)number;
  stay();
}

// The signal interrupts its very first instruction, so that the address before is another's.
FRAME void faulty(void) { illegal_instruction(); }

FRAME void signalled(int flags) {
  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  sigaltstack(&stack, NULL);
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaction(SIGILL, &action, NULL);
  void (*volatile call)(void) = faulty;
  call();
}

FRAME __attribute__((noreturn)) void fatal(void) {
  for (;;) stay();
}

// Its return address lies beyond its end.
FRAME void dying(void) { fatal(); }

FRAME void with_alloca(void) {
  litter(3000);
  volatile char* scratch = alloca(scratch_size);
  scratch[0] = 0;
  stay();
  scratch[1] = 0;
}

FRAME void recurse(int depth) {
  if (depth > 1) {
    recurse(depth - 1);
  } else {
    stay();
  }
}

FRAME void huge(int depth) {
  volatile char frame[2 << 20];
  frame[0] = 0;
  if (depth > 1) {
    huge(depth - 1);
  } else {
    stay();
  }
  frame[1] = frame[0];
}

// Each call makes one page of its frame a mapping of its own.
FRAME void split(int depth) {
  char frame[2 * 4096];
  const uintptr_t page = getpagesize();
  const uintptr_t within = ((uintptr_t)frame + 4095) & -page;
  // A larger page holds several frames, and would be joined to its neighbours.
  const int apart = page == 4096 || within / page % 2 == 0;
  if (apart && madvise((void*)within, page, MADV_DONTDUMP) != 0) die("madvise");
  if (depth > 1) {
    split(depth - 1);
  } else {
    stay();
  }
}

FRAME void* threaded(void* unused) {
  stay();
  return unused;
}

FRAME void coroutine(void) { stay(); }

FRAME void switch_stacks(void) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  makecontext(&context, coroutine, 0);
  setcontext(&context);
}

FRAME void smashed(void) {
  ((void* volatile*)__builtin_frame_address(0))[1] = (void*)0x4141414141;
  stay();
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  spinning = strcmp(argv[2], "spin") == 0;
  litter(100);
  const char* shape = argv[1];
  if (strcmp(shape, "plain") == 0) plain();
  if (strcmp(shape, "vdso") == 0) vdso();
  if (strcmp(shape, "signal") == 0) signalled(0);
  if (strcmp(shape, "altstack") == 0) signalled(SA_ONSTACK);
  if (strcmp(shape, "alloca") == 0) with_alloca();
  if (strcmp(shape, "recursion") == 0) recurse(3000);
  if (strcmp(shape, "huge") == 0) huge(3);
  if (strcmp(shape, "split") == 0) split(3);
  if (strcmp(shape, "thread") == 0) pthread_join(start_thread_at(threaded, NULL), NULL);
  if (strcmp(shape, "coroutine") == 0) switch_stacks();
  if (strcmp(shape, "smashed") == 0) smashed();
  void (*volatile last)(void) = dying;
  if (strcmp(shape, "noreturn") == 0) last();
  return 2;
}
