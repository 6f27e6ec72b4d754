// cuttable CALL [first]: a thread makes a call that a stop would cut short or make fail, and
// computes twice as long in between. No signal comes, so every call is whole unless hotstack harms
// it. With `first`, each call is the only one of a new thread, which has computed for 0.1 s before.
#include <arpa/inet.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#include "e2e_harm/tally.h"

enum { kBlock = 1 << 20, kBatch = 32, kPeriod = 251 };

static const char* kind;
static size_t size = kBlock;
static unsigned char* pattern;
static unsigned char* scratch;
static int ours = -1;
static int theirs = -1;
static size_t position;  // in the stream
static atomic_long* garbled;

static int is(const char* name) { return strcmp(kind, name) == 0; }

static void connect_by_tcp(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  ours = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, (struct sockaddr*)&address, length) != 0 || listen(server, 1) != 0 ||
      getsockname(server, (struct sockaddr*)&address, &length) != 0 ||
      connect(ours, (struct sockaddr*)&address, length) != 0) {
    die("tcp");
  }
  theirs = accept(server, NULL, NULL);
  close(server);
}

// Returns whether a peer has to serve the other end.
static int open_ends(void) {
  int ends[2] = {-1, -1};
  if (is("pipe") || is("writev") || is("long")) pipe(ends);
  if (is("send") || is("sendmsg") || is("waitall")) socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  if (is("recvmmsg")) socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  if (is("terminal") || is("tcdrain")) {
    struct termios raw = {0};
    cfmakeraw(&raw);
    if (openpty(&ends[0], &ends[1], NULL, &raw, NULL) != 0) die("openpty");
  }
  theirs = ends[0];
  ours = ends[1];
  if (is("tcp")) connect_by_tcp();
  if (theirs >= 0) return 1;
  ours = is("zero") || is("readv") ? open("/dev/zero", O_RDONLY) : memfd_create("to", 0);
  theirs = memfd_create("from", 0);
  write(theirs, pattern, size);
  return 0;
}

// Whatever goes through a stream is the pattern, so a byte that is lost or doubled shows.
static void be_peer(void) {
  close(ours);
  for (ssize_t count = 1; count > 0; position += count) {
    const unsigned char* expected = pattern + position % kPeriod;
    if (is("waitall") || is("recvmmsg")) {
      count = write(theirs, expected, is("waitall") ? 1 << 16 : 64);
    } else {
      count = read(theirs, scratch, is("long") ? 256 : 1 << 16);
      *garbled += count > 0 && memcmp(scratch, expected, count) != 0;
    }
  }
  _exit(0);
}

static int receive_batch(void) {
  struct iovec buffer = {scratch, 64};
  struct mmsghdr batch[kBatch];
  for (int i = 0; i < kBatch; ++i)
    batch[i] = (struct mmsghdr){{.msg_iov = &buffer, .msg_iovlen = 1}, 0};
  return recvmmsg(ours, batch, kBatch, 0, NULL) == kBatch;
}

static ssize_t transfer(unsigned char* next) {
  struct iovec halves[2] = {{next, size / 2}, {next + size / 2, size / 2}};
  off_t from = 0;
  off_t to = 0;
  if (is("writev")) return writev(ours, halves, 2);
  if (is("readv")) return readv(ours, &(struct iovec){scratch, size}, 1);
  if (is("send")) return send(ours, next, size, 0);
  if (is("sendmsg")) return sendmsg(ours, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0);
  if (is("waitall")) return recv(ours, scratch, size, MSG_WAITALL);
  if (is("zero")) return read(ours, scratch, size);
  // A new C library would stay in the vdso.
  if (is("getrandom")) return syscall(SYS_getrandom, scratch, size, 0);
  if (is("copy")) return copy_file_range(theirs, &from, ours, &to, size, 0);
  if (is("file")) return pwrite(ours, next, size, 0);
  if (!is("sendfile")) return write(ours, next, size);
  lseek(ours, 0, SEEK_SET);
  return sendfile(ours, theirs, &from, size);
}

FRAME int make_call(void) {
  if (is("recvmmsg")) return receive_batch();
  if (is("fallocate")) return ftruncate(ours, 0) == 0 && fallocate(ours, 0, 0, (off_t)size) == 0;
  if (is("tcdrain")) {
    int drained = 1;
    for (int i = 0; i < 100; ++i) drained &= tcdrain(ours) == 0;
    return drained;
  }
  unsigned char* next = pattern + position % kPeriod;
  const ssize_t count = transfer(next);
  position += count > 0 ? count : 0;
  return count == (ssize_t)size && (!is("waitall") || memcmp(scratch, next, size) == 0) &&
         atomic_exchange(garbled, 0) == 0;
}

FRAME void compute(int64_t nanoseconds) { compute_for(nanoseconds); }

static void* call_once(void* unused) {
  compute(100000000 + random() % 10000000);
  tally(make_call());
  return unused;
}

static void* work(void* first) {
  prctl(PR_SET_NAME, "busy");
  say_ready();
  while (first != NULL) pthread_join(start_thread_at(call_once, NULL), NULL);
  for (;;) {
    const int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    tally(make_call());
    if (!is("long")) compute(2 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began));
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  kind = argv[1];
  if (is("long")) size = (size_t)kBlock * 256;
  if (is("terminal")) size = kBlock / 16;
  if (is("sendfile") || is("copy") || is("fallocate") || is("file")) size = (size_t)kBlock * 4;
  pattern = malloc(size + kPeriod);
  scratch = memset(malloc(kBlock), 1, kBlock);
  for (size_t i = 0; i < size + kPeriod; ++i) pattern[i] = i % kPeriod;
  garbled = mmap(NULL, sizeof *garbled, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (open_ends() && fork_helper() == 0) be_peer();
  start_thread_at(work, argv[2]);
  answer_for_ever();
}
