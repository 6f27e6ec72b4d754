// odd_threads KIND
//   boosted  it spins with a priority-inheriting mutex for which a real-time thread waits
//   renames  after 1.5 s, it renames a thread that has slept all along
#include <sched.h>

#include "targets/target.h"

static pthread_mutex_t mutex;

static void* wait_in_real_time(void* unused) {
  if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10}) != 0) die("SCHED_FIFO");
  say_ready();
  pthread_mutex_lock(&mutex);
  return unused;
}

FRAME void stuck(void) { spin_for_ever(); }

static void* rest(void* unused) {
  pause();
  return unused;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "boosted") == 0) {
    pthread_mutexattr_t inherits;
    pthread_mutexattr_init(&inherits);
    pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutex, &inherits);
    pthread_mutex_lock(&mutex);
    start_thread_at(wait_in_real_time, NULL);
    stuck();
  }
  const pthread_t sleeper = start_thread_at(rest, NULL);
  say_ready();
  usleep(1500000);
  pthread_setname_np(sleeper, "renamed");
  pause();
}
