// Threads that sleep in functions which call no other. On a machine with a link register, no memory
// says who called those.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "targets/target.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int word;

#define WAIT(value) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, NULL)

FRAME void in_mutex(void) { pthread_mutex_lock(&mutex); }

FRAME void directly(void) { WAIT(0); }

FRAME void in_second_call(void) {
  WAIT(1);
  WAIT(0);
  burn(1);
}

__attribute__((noipa)) long jumps(void) { return WAIT(0); }

FRAME void through_jump(void) { jumps(); }

FRAME void with_buffer(void) {
  volatile char buffer[6000];
  buffer[0] = (char)WAIT(0);
  word = buffer[0] != 0;
}

FRAME void* run(void* what) {
  if (what == in_mutex) in_mutex();
  if (what == directly) directly();
  if (what == in_second_call) in_second_call();
  if (what == through_jump) through_jump();
  if (what == with_buffer) with_buffer();
  return NULL;
}

FRAME void* through_pointer(void* unused) {
  getppid();
  WAIT(0);
  return unused;
}

struct object {
  void (*const* methods)(void);
};

FRAME void as_method(void) { WAIT(0); }

FRAME void* dispatch(void* object) {
  ((struct object*)object)->methods[1]();
  return NULL;
}

int main(void) {
  static void (*const methods[])(void) = {in_mutex, as_method};
  static struct object object = {methods};
  start_thread_at(dispatch, &object);
  pthread_mutex_lock(&mutex);
  void* const kinds[] = {in_mutex, directly, in_second_call, through_jump, with_buffer};
  for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; ++i) start_thread_at(run, kinds[i]);
  start_thread_at(through_pointer, NULL);
  say_ready();
  return (int)WAIT(0) + 1;
}
