// A thread for each of several ways to wait inside the C library, each called as NAME < run.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int sink;

APART static void in_sleep(void) { sink = (int)sleep(1000); }

APART static void in_poll(void) { sink = poll(NULL, 0, -1); }

APART static void in_fgets(void) {
  char line[512];
  sink = fgets(line, sizeof line, stdin) != NULL;
}

APART static void in_cond_wait(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  sink = pthread_cond_wait(&never, &mutex);
}

APART static int compare(const void* a, const void* b) { return pause() + (a < b); }

APART static void in_qsort(void) {
  int values[] = {2, 1};
  qsort(values, 2, sizeof *values, compare);
  sink = values[0];
}

APART static void handler(int number) { sink = pause() + number; }

APART static void in_handler(void) {
  signal(SIGUSR1, handler);
  sink = raise(SIGUSR1);
}

static void (*const kWaits[])(void) = {in_sleep,     in_poll,  in_fgets,
                                       in_cond_wait, in_qsort, in_handler};

APART static void* run(void* wait) {
  // This leaves return addresses all over the stack that the wait will use.
  char text[64];
  sink = snprintf(text, sizeof text, "%f %p", sink * 0.5, wait);
  kWaits[(size_t)wait]();
  return sink ? wait : NULL;
}

int main(void) {
  pthread_t thread;
  for (size_t i = 0; i < sizeof kWaits / sizeof *kWaits; ++i) {
    pthread_create(&thread, NULL, run, (void*)i);
  }
  puts("ready");
  fflush(stdout);
  sink = pthread_join(thread, NULL);
}
