// For the small programs that the tests profile.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#define illegal_instruction() __builtin_trap()
#else
#define illegal_instruction() __asm__ volatile("udf #0")
#endif

// A function that keeps its name and its frame.
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define INLINE static inline __attribute__((always_inline))

INLINE void say_ready(void) { write(STDOUT_FILENO, "ready\n", 6); }

INLINE void burn(long rounds) {
  for (long i = 0; i < rounds; ++i) __asm__ volatile("");
}

INLINE void spin_for_ever(void) {
  for (;;) __asm__ volatile("");
}

INLINE int64_t clock_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

INLINE int64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

INLINE void die(const char* what) {
  perror(what);
  _exit(99);
}

INLINE pthread_t start_thread_at(void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, body, argument) != 0) die("pthread_create");
  return thread;
}
