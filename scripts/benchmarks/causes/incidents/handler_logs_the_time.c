// Report: https://github.com/pgbackrest/pgbackrest/pull/2715
// A signal arrived inside gmtime_r, which holds glibc's time zone lock. The handler logs a line,
// and so calls gmtime_r again.
// Names: on_signal|log_line
// Names: (?i)signal\b|handler|SIGALRM
// Names: (?i)gmtime|tzset|time.?zone|tz_convert
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "stage.h"

static volatile long lines;
char last_line[64];

static void log_line(const char* message) {
  struct tm parts;
  time_t now = time(NULL);
  gmtime_r(&now, &parts);
  last_line[0] = message[0] + parts.tm_sec;
}

static void on_signal(int number) { log_line(number == SIGALRM ? "timer" : "stopping"); }

// Waits until the main thread has stopped counting.
static void* announce(void* unused) {
  for (long before = -1; lines != before || !lines; usleep(300000)) before = lines;
  ready();
  return unused;
}

int main(void) {
  sigset_t timer;
  sigemptyset(&timer);
  sigaddset(&timer, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &timer, NULL);
  pthread_detach(start(announce, NULL));
  pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
  signal(SIGALRM, on_signal);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  for (;; ++lines) log_line("copied a file");
}
