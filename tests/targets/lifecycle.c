// lifecycle WHAT: threads and programs that come and go.
//   churn       starts and joins short threads without end
//   exec COUNT  on input, execs itself COUNT times, from the main thread and another in turn
//   main_exits  goes on after its main thread has exited
//   io_uring    has a kernel worker among its threads
//   exit MS     on input, spins in two threads for that time and exits with status 7
#include <linux/io_uring.h>
#include <sys/syscall.h>

#include "targets/target.h"

static char** arguments;

FRAME void* short_lived(void* unused) {
  burn(1000000);
  return unused;
}

FRAME void* survivor(void* unused) {
  spin_for_ever();
  return unused;
}

FRAME void* sleeping_survivor(void* unused) {
  for (;;) pause();
  return unused;
}

FRAME void after_last_exec(void) {
  pthread_setname_np(pthread_self(), "busy");
  dprintf(STDOUT_FILENO, "done\n");
  spin_for_ever();
}

FRAME void* exec_again(void* unused) {
  burn(1000000);
  char count[32];
  snprintf(count, sizeof count, "%ld", strtol(arguments[2], NULL, 10) - 1);
  // Copying many arguments keeps the thread in the call for long before the others are ended.
  static char* words[30000];
  for (size_t i = 0; i + 1 < sizeof words / sizeof *words; ++i) words[i] = count;
  words[0] = arguments[0];
  words[1] = "again";
  execv(words[0], words);
  die("exec");
  return unused;
}

FRAME void exec_chain(long count) {
  if (count == 0) after_last_exec();
  start_thread_at(survivor, NULL);
  if (count % 2 == 0) exec_again(NULL);
  start_thread_at(exec_again, NULL);
  spin_for_ever();
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  arguments = argv;
  const char* what = argv[1];
  const long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  if (strcmp(what, "again") == 0) exec_chain(number);
  if (strcmp(what, "io_uring") == 0) {
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 300};
    if (syscall(SYS_io_uring_setup, 4, &parameters) < 0) {
      dprintf(STDOUT_FILENO, "ready without io_uring\n");
    }
  }
  if (strcmp(what, "main_exits") == 0) {
    start_thread_at(survivor, NULL);
    start_thread_at(sleeping_survivor, NULL);
  }
  say_ready();

  if (strcmp(what, "main_exits") == 0) syscall(SYS_exit, 0);
  while (strcmp(what, "churn") == 0) {
    const pthread_t first = start_thread_at(short_lived, NULL);
    pthread_join(start_thread_at(short_lived, NULL), NULL);
    pthread_join(first, NULL);
  }
  getchar();
  if (strcmp(what, "exec") == 0) exec_chain(number);
  start_thread_at(survivor, NULL);
  for (const int64_t end = now_ns() + number * 1000000; now_ns() < end;) burn(100);
  _exit(7);
}
