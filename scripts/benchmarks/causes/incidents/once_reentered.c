// Report: https://github.com/fredericgermain/LeakTracer/issues/14
// A tracing allocator sets itself up under pthread_once, and the set-up allocates. The inner call
// waits for the outer one to finish.
// Names: traced_alloc|set_up_tracer
// Names: (?i)once
#include "stage.h"

static pthread_once_t tracer_once = PTHREAD_ONCE_INIT;
static void set_up_tracer(void);
size_t* totals;

static void* traced_alloc(size_t size) {
  pthread_once(&tracer_once, set_up_tracer);
  if (totals) totals[0] += size;
  return calloc(1, size);
}

static void set_up_tracer(void) { totals = traced_alloc(4096); }

int main(void) {
  ready();
  printf("%p\n", traced_alloc(32));
}
