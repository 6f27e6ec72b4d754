// stalled_stack userfaultfd | fuse FOLDER: one thread spins and many sleep, with stacks of which
// the outer part never arrives, beside a healthy thread. For each line of input it maps and unmaps
// some memory, sees the spinning thread get on, and says "alive".
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "targets/target.h"

enum { kPage = 4096, kStalledThreads = 12 };

static int fault_handler = -1;
static int stalled_file = -1;
static sem_t stalled;
static atomic_long progress;

// A filesystem of one file, which answers everything but a read.
static void* serve_fuse(void* device) {
  static char request[1 << 17];
  const struct fuse_in_header* in = (struct fuse_in_header*)request;
  const struct fuse_attr file = {.ino = 2, .size = 1 << 20, .mode = S_IFREG | 0444, .nlink = 1};
  while (read(*(int*)device, request, sizeof request) > 0) {
    struct {
      struct fuse_out_header header;
      union {
        struct fuse_init_out init;
        struct fuse_entry_out entry;
        struct fuse_open_out open;
      };
    } out = {.header = {sizeof out.header, 0, in->unique}};
    if (in->opcode == FUSE_READ || in->opcode == FUSE_INTERRUPT) continue;
    if (in->opcode == FUSE_INIT) {
      out.init = (struct fuse_init_out){.major = 7, .minor = 26, .max_write = kPage};
      out.header.len += sizeof out.init;
    } else if (in->opcode == FUSE_LOOKUP) {
      out.entry = (struct fuse_entry_out){2, .entry_valid = 999, .attr_valid = 999, .attr = file};
      out.header.len += sizeof out.entry;
    } else if (in->opcode == FUSE_OPEN) {
      out.header.len += sizeof out.open;
    } else {
      out.header.error = -38;  // ENOSYS
    }
    write(*(int*)device, &out, out.header.len);
  }
  return NULL;
}

// The server is another process, whose end is what frees a thread that waits for it.
static void open_stalled_file(const char* folder) {
  static int device;
  device = open("/dev/fuse", O_RDWR);
  char options[128];
  snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
  if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
      mount("stalled", folder, "fuse", 0, options) != 0) {
    die("mount");
  }
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    serve_fuse(&device);
    _exit(0);
  }
  close(device);
  if (chdir(folder) != 0 || (stalled_file = open("file", O_RDONLY)) < 0) die("open");
}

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
    open_stalled_file(argv[2]);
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
