// Dies in the way that its argument names, beside two sleeping threads, once it has read a line.
#include <signal.h>
#include <sys/mman.h>

#include "targets/target.h"

#ifndef FAULTY
#define FAULTY store_through
#endif

static int never[2];
static void (*volatile no_function)(void);

FRAME void wait_for_work(void) {
  char byte;
  read(never[0], &byte, 1);
}

FRAME void* worker(void* unused) {
  wait_for_work();
  return unused;
}

FRAME void FAULTY(volatile int* place) {
  *place = 1;  // in store_through
}

FRAME int descend(int depth) {
  volatile char room[1000];
  room[0] = (char)depth;
  return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

FRAME void on_fault(int number) {
  if (number == SIGSEGV) abort();
}

FRAME void* meet_fate(void* how) {
  if (strcmp(how, "handled") == 0) signal(SIGSEGV, on_fault);
  if (strcmp(how, "overflow") == 0) descend(0);
  if (strcmp(how, "null-call") == 0) no_function();
  FAULTY((volatile int*)0x1234);
  return NULL;
}

int main(int argc, char** argv) {
  pipe(never);
  start_thread_at(worker, NULL);
  start_thread_at(worker, NULL);
  say_ready();
  char byte;
  read(STDIN_FILENO, &byte, 1);
  pthread_join(start_thread_at(meet_fate, argv[argc - 1]), NULL);
}
