// stale_frames KIND: where a walk of the stack could show a call that has long returned.
//   alloca     it sleeps below room that alloca took, which still holds an earlier call's frames
//   printf     the same, with the frames of the C library
//   pointer    the same, with those of an earlier call through the same pointer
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
  if (size < 100) return;
  write(STDOUT_FILENO, "ready\n", 6);
  pause();
  ++counter;
}

FRAME static void formats_text(void) {
  char text[200];
  counter += snprintf(text, sizeof text, "%d %f", counter, counter * 1.5);
}

FRAME static void calls_by_pointer(void) {
  char volatile room[300];
  room[0] = 16;
  next_step(room[0]);
  ++counter;
}

FRAME static void dispatch(const char* kind) {
  next_step = long_returned;
  if (strcmp(kind, "alloca") == 0) next_step(200);
  if (strcmp(kind, "printf") == 0) formats_text();
  next_step = sleeps_below_room;
  if (strcmp(kind, "pointer") == 0) calls_by_pointer();
  next_step(3000);
  ++counter;
}

static void on_signal(int signal) { counter += signal; }

FRAME static void notify_for_ever(pid_t self) {
  for (;;) kill(self, SIGUSR1);
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "sigreturn") != 0) dispatch(argv[1]);
  signal(SIGUSR1, on_signal);
  puts("ready");
  fflush(stdout);
  notify_for_ever(getpid());
  return 0;
}
