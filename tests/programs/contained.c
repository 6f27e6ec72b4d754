// A job for containers. With -DLIBRARY=name it is a library that spins in a function of that name,
// which only the file's own symbol table tells; with -DPROGRAM=name, a program that calls the
// library from such a function. A second thread ends it when its input ends.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

void work(int idle);

#ifdef LIBRARY
static __attribute__((noipa)) void LIBRARY(int idle) {
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) _exit(1);
  for (volatile int forever = 1; forever;) {
    if (idle) pause();
  }
}

void work(int idle) {
  LIBRARY(idle);
  _exit(1);
}
#endif

#ifdef PROGRAM
static __attribute__((noipa)) void* await_input(void* unused) {
  (void)unused;
  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) > 0) {
  }
  _exit(0);
}

static __attribute__((noipa)) void PROGRAM(int idle) {
  work(idle);
  _exit(1);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "spin";
  if (strcmp(mode, "undumpable") == 0) prctl(PR_SET_DUMPABLE, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, await_input, NULL);
  pthread_setname_np(thread, "reader");
  if (strcmp(mode, "headless") == 0) {
    if (write(STDOUT_FILENO, "ready\n", 6) != 6) return 1;
    pthread_exit(NULL);
  }
  PROGRAM(strcmp(mode, "spin") != 0);
  return 1;
}
#endif
