// stalled_stack userfaultfd | fuse FOLDER: one thread spins and many sleep, with stacks of which
// the outer part never arrives, beside a healthy thread. For each line of input it maps and unmaps
// some memory, sees the spinning thread get on, and says "alive".
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "targets/stalled_fuse.h"

enum { kPage = 4096, kStalledThreads = 12 };

static int fault_handler = -1;
static int stalled_file = -1;
static sem_t stalled;
static atomic_long progress;

static void take_away(char* page) {
  if (stalled_file >= 0) {
    if (mmap(page, kPage, PROT_READ, MAP_PRIVATE | MAP_FIXED, stalled_file, 0) != page) die("mmap");
    return;
  }
  struct uffdio_register range = {{(uintptr_t)page, kPage}, UFFDIO_REGISTER_MODE_MISSING, 0};
  madvise(page, kPage, MADV_DONTNEED);
  if (ioctl(fault_handler, UFFDIO_REGISTER, &range) != 0) die("UFFDIO_REGISTER");
}

FRAME void stay(char* page, long number) {
  if (number == 0) pthread_setname_np(pthread_self(), "busy");
  take_away(page);
  sem_post(&stalled);
  for (;;) {
    if (number != 0) pause();
    ++progress;
  }
}

FRAME void far_below(char* page, long number) {
  __attribute__((unused)) volatile char room[2 * kPage];
  room[0] = 0;
  stay(page, number);
}

// The page that goes is the one with this frame's return address.
FRAME void lost_frame(long number) {
  far_below((char*)((uintptr_t)__builtin_frame_address(0) / kPage * kPage), number);
}

FRAME void* stalled_thread(void* number) {
  __attribute__((unused)) volatile char room[2 * kPage];
  room[0] = 0;
  lost_frame((long)number);
  return NULL;
}

FRAME void* healthy(void* unused) {
  spin_for_ever();
  return unused;
}

int main(int argc, char** argv) {
  if (argc == 3) {
    mount_stalled_fuse(argv[2], FUSE_READ);
    if (chdir(argv[2]) != 0 || (stalled_file = open("file", O_RDONLY)) < 0) die("open");
  } else {
    struct uffdio_api api = {.api = UFFD_API};
    fault_handler = (int)syscall(SYS_userfaultfd, 0);
    if (ioctl(fault_handler, UFFDIO_API, &api) != 0) die("userfaultfd");
  }
  sem_init(&stalled, 0, 0);
  for (long i = 0; i < kStalledThreads; ++i) start_thread_at(stalled_thread, (void*)i);
  for (long i = 0; i < kStalledThreads; ++i) sem_wait(&stalled);
  start_thread_at(healthy, NULL);
  say_ready();
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    munmap(mmap(NULL, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPage);
    for (const long before = progress; progress == before;) usleep(1000);
    dprintf(STDOUT_FILENO, "alive\n");
  }
  _exit(0);
}
