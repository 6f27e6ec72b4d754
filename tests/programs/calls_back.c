// A library for Python's ctypes: C frames with known names, between and below Python's.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

typedef void (*Callback)(void);

static volatile unsigned long turns;

void c_calls_back(Callback callback) {
  callback();  // in c_calls_back
  ++turns;
}

void c_counts(void) {
  for (int i = 0; i < 200000; ++i) ++turns;
}

void c_spins(void) {
  for (;;) ++turns;
}

void c_sleeps(void) {
  puts("ready");
  fflush(stdout);
  for (;;) pause();
}

static void* c_thread(void* callback) {
  for (;;) c_calls_back((Callback)callback);
  return NULL;
}

// Python makes a new state for each of this thread's calls.
void c_starts_thread(Callback callback) {
  pthread_t thread;
  pthread_create(&thread, NULL, c_thread, (void*)callback);
}
