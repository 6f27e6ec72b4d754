// load BUSY SLEEPING [clockless]: threads that spin, and measure the time that they lose, beside
// threads that sleep. Clockless ones only spin, and so stay out of the vdso, which cannot always be
// unwound from the two registers that /proc gives. Each line of input is a command:
//   mark  prints the nanoseconds lost, the rounds of work done and the time, all since the start
//   wake  makes one sleeper spin in `awake`, and prints the time since 1970 at which it woke
#include <semaphore.h>
#include <stdatomic.h>

#include "targets/target.h"

struct Counts {
  _Alignas(64) atomic_long lost;
  atomic_long rounds;
};

static struct Counts counts[1024];
static sem_t alarm_bell;
static sem_t started;
static int clockless;

FRAME void* busy(void* argument) {
  struct Counts* mine = argument;
  pthread_setname_np(pthread_self(), "busy");
  sem_post(&started);
  if (clockless) spin_for_ever();
  long lost = 0;
  for (long rounds = 0, before = now_ns();; ++rounds) {
    burn(300);
    const long now = now_ns();
    // Longer gaps are other programs' turns, and would drown what is being measured.
    if (now - before > 1500 && now - before < 1000000) lost += now - before;
    before = now;
    atomic_store_explicit(&mine->lost, lost, memory_order_relaxed);
    atomic_store_explicit(&mine->rounds, rounds, memory_order_relaxed);
  }
}

FRAME void awake(void) {
  dprintf(STDOUT_FILENO, "woke %ld\n", clock_ns(CLOCK_REALTIME));
  // By its own clock, so that it lasts longer where hotstack is slowed too.
  for (const int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 300000000;
       clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
    burn(1000000);
  }
}

FRAME void* sleeper(void* unused) {
  pthread_setname_np(pthread_self(), "sleeper");
  sem_post(&started);
  while (sem_wait(&alarm_bell) == 0) awake();
  return unused;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  clockless = argc > 3;
  const long busy_count = strtol(argv[1], NULL, 10);
  const long sleeping = strtol(argv[2], NULL, 10);
  sem_init(&alarm_bell, 0, 0);
  sem_init(&started, 0, 0);
  for (long i = 0; i < sleeping; ++i) start_thread_at(sleeper, NULL);
  for (long i = 0; i < sleeping; ++i) sem_wait(&started);
  for (long i = 0; i < busy_count; ++i) start_thread_at(busy, &counts[i]);
  for (long i = 0; i < busy_count; ++i) sem_wait(&started);
  say_ready();

  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (line[0] == 'w') {
      sem_post(&alarm_bell);
      continue;
    }
    long lost = 0;
    long rounds = 0;
    for (long i = 0; i < busy_count; ++i) {
      lost += counts[i].lost;
      rounds += counts[i].rounds;
    }
    dprintf(STDOUT_FILENO, "mark %ld %ld %ld\n", lost, rounds, now_ns());
  }
  _exit(0);
}
