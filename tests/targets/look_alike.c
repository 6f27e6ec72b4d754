// Processes that /proc makes look like something else.
//   headless     its main thread has exited; one thread listens, and one does I/O
//   slow_fork    sleeps in an ordinary fork, beside an older child that never calls exec
//   exiting      its child, whose pid follows "ready", is in the middle of its exit for good
//   ends_child   sends SIGTERM to a child of its own
//   stops_child  exits and leaves a stopped child, whose pid follows "ready"
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "targets/target.h"

static pid_t fork_idler(void) {
  const pid_t child = fork();
  if (child < 0) die("fork");
  if (child > 0) return child;
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  for (;;) pause();
}

static void* listener(void* unused) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
  if (bind(fd, (const struct sockaddr*)&address, sizeof address) != 0) die("bind");
  listen(fd, 1);
  say_ready();
  accept(fd, NULL, NULL);
  return unused;
}

static void* writer(void* unused) {
  for (const int fd = memfd_create("log", 0); pwrite(fd, "x", 1, 0) == 1;) usleep(20000);
  return unused;
}

static void headless(void) {
  start_thread_at(writer, NULL);
  start_thread_at(listener, NULL);
  pthread_exit(NULL);
}

// The fork waits until somebody reads its event.
static void slow_fork(void) {
  fork_idler();
  const int handler = (int)syscall(SYS_userfaultfd, 0);
  struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_EVENT_FORK};
  void* page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_register range = {{(uintptr_t)page, 4096}, UFFDIO_REGISTER_MODE_MISSING, 0};
  if (ioctl(handler, UFFDIO_API, &api) != 0 || ioctl(handler, UFFDIO_REGISTER, &range) != 0) {
    die("userfaultfd");
  }
  say_ready();
  fork();
}

// The init of a pid namespace waits in its exit until all the others in it have been reaped.
static void exiting(void) {
  if (unshare(CLONE_NEWPID) != 0) die("unshare");
  const pid_t init = fork_idler();
  const pid_t other = fork_idler();
  kill(init, SIGKILL);
  siginfo_t event;
  waitid(P_PID, other, &event, WEXITED | WNOWAIT);
  dprintf(STDOUT_FILENO, "ready %d\n", init);
  pause();
}

static void ends_child(void) {
  kill(fork_idler(), SIGTERM);
  wait(NULL);
}

static void stops_child(void) {
  const pid_t child = fork_idler();
  kill(child, SIGSTOP);
  waitpid(child, NULL, WUNTRACED);
  dprintf(STDOUT_FILENO, "ready %d\n", child);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "headless") == 0) headless();
  if (strcmp(argv[1], "slow_fork") == 0) slow_fork();
  if (strcmp(argv[1], "exiting") == 0) exiting();
  if (strcmp(argv[1], "ends_child") == 0) ends_child();
  if (strcmp(argv[1], "stops_child") == 0) stops_child();
  return 0;
}
