// stale_frames KIND: where a walk of the stack could show a call that has long returned.
//   alloca     it sleeps below room that alloca took, which still holds an earlier call's frames
//   sigreturn  it handles signals all the time, and so is often on its way back from a handler
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile int counter;
static void (*volatile next_step)(int);

FRAME static void long_returned(int depth) {
  if (depth > 0) next_step(depth - 1);
  ++counter;
}

FRAME static void sleeps_below_room(int size) {
  char* volatile room = alloca(size);
  room[0] = 0;
  puts("ready");
  fflush(stdout);
  for (;;) pause();
}

FRAME static void dispatch(void) {
  next_step = long_returned;
  next_step(200);
  next_step = sleeps_below_room;
  next_step(2000);
  ++counter;
}

static void on_signal(int signal) { counter += signal; }

FRAME static void notify_for_ever(pid_t self) {
  for (;;) kill(self, SIGUSR1);
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "alloca") == 0) dispatch();
  signal(SIGUSR1, on_signal);
  puts("ready");
  fflush(stdout);
  notify_for_ever(getpid());
  return 0;
}
