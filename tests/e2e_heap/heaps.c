// heaps MODE: a heap in some state. It says "ready", with the addresses that a report must name,
// and goes on when it gets a line.
#include <malloc.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "targets/target.h"

struct node {
  struct node* next;
  struct node* previous;
  long value;
};

static void* volatile kept[4096];
static int kept_count;

static void* keep(void* block) { return kept[kept_count++] = block; }

// These hide from the compiler what becomes of a block.
static FRAME void* filled(size_t size, int byte) { return memset(malloc(size), byte, size); }
static FRAME void scribble(void* place, int byte, size_t size) { memset(place, byte, size); }
static FRAME void release(void* block) { free(block); }

static FRAME void wipe_stack(void) {
  char room[16384];
  scribble(room, 0, sizeof room);
}

static FRAME void await_line(void) {
  char line;
  wipe_stack();
  say_ready();
  read(STDIN_FILENO, &line, 1);
}

static void tell(void* damaged, void* before) {
  dprintf(STDOUT_FILENO, "at %p %p\n", damaged, before);
}

// Leaves chunks in the tcache, the fastbins and the other bins.
static FRAME void free_some(void) {
  void* blocks[300];
  for (int i = 0; i < 300; ++i) blocks[i] = filled(i % 3 == 0 ? 56 : i % 3 == 1 ? 88 : 2000, 7);
  for (int i = 2; i < 300; i += 3) release(blocks[i]);
  for (int i = 0; i < 300; ++i) {
    if (i % 3 != 2) release(blocks[i]);
  }
}

static FRAME void* lose_in_thread(void* unused) {
  for (int i = 0; i < 50; ++i) filled(136, 1);
  free_some();
  wipe_stack();
  return unused;
}

// Each size is one that malloc does not round up, so that other checkers count the same bytes.
static FRAME void lose(void) {
  for (int i = 0; i < 100; ++i) strcpy(filled(40, 0), "the secret password");
  for (int i = 0; i < 30; ++i) {
    struct node* ring = filled(sizeof *ring, 0);
    ring->next = filled(sizeof *ring, 0);
    ring->next->next = ring;
    ring->previous = filled(200, 1);
  }
  for (int i = 0; i < 20; ++i) filled((256 << 10) - 32, 2);
  void* parents[40];
  for (int i = 0; i < 40; ++i) ((void**)(parents[i] = filled(104, 0)))[5] = filled(72, 3);
  for (int i = 0; i < 500; ++i) keep(filled(312, 4));
  keep(filled(1 << 20, 5));
  pthread_join(start_thread_at(lose_in_thread, NULL), NULL);
  free_some();
  for (int i = 0; i < 40; ++i) release(parents[i]);
}

enum { kMany = 100 };
static __thread void* volatile of_thread[kMany];

static FRAME void* hold_in_registers(void* barrier) {
  for (int i = 0; i < kMany; ++i) of_thread[i] = filled(48, 1);
  struct node* list = NULL;
  for (int i = 0; i < kMany; ++i) {
    struct node* node = filled(sizeof *node, 0);
    node->next = list;
    list = node;
  }
  void* other = filled(500, 1);
  pthread_barrier_wait(barrier);
  wipe_stack();
  for (;;) {
    pause();
    __asm__ volatile("" : "+r"(list), "+r"(other));
  }
  return NULL;
}

// Nothing is lost, but no pointer is where one would look first.
static FRAME void hide(void) {
  struct __attribute__((packed)) odd {
    char tag;
    void* pointer;
  };
  struct odd* volatile packed = keep(filled(kMany * sizeof *packed, 0));
  void** shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  void** sealed = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int events = epoll_create1(0);
  for (int i = 0; i < kMany; ++i) {
    keep((char*)filled(100, 1) + 51);
    keep((char*)filled(120, 1) + 120);
    keep((void*)((uintptr_t)filled(140, 1) | (uintptr_t)0xfffc << 48));
    keep(aligned_alloc(256, 256));
    packed[i].pointer = filled(160, 1);
    shared[i] = filled(180, 1);
    sealed[i] = filled(200, 1);
    struct epoll_event event = {.data.ptr = filled(220, 1)};
    int ends[2];
    if (pipe(ends) != 0 || epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &event) != 0) die("epoll");
  }
  mprotect(sealed, 4096, PROT_READ);
  keep(aligned_alloc(65536, 1 << 20));
  // Somebody else's use of the break leaves a hole in the heap.
  *(void**)sbrk(8192) = filled(64, 1);
  for (int i = 0; i < 10; ++i) keep(filled(60000, 1));
  static pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 5);
  for (int i = 0; i < 4; ++i) start_thread_at(hold_in_registers, &barrier);
  pthread_barrier_wait(&barrier);
  free_some();
}

enum { kSlots = 20000 };
static _Atomic(void*) slots[kSlots];

// Blocks come, go, change hands and move between the slots and a list, but none is lost.
static FRAME void* churn(void* seed) {
  uint64_t state = (uintptr_t)seed * 0x9e3779b97f4a7c15 + 1;
  struct node* list = NULL;
  for (long round = 0;; ++round) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const size_t slot = (state >> 33) % kSlots;
    const size_t other = (state >> 13) % kSlots;
    const size_t size = 24 + (state >> 50) % (round % 64 == 0 ? 16000 : 200);
    void* block = atomic_exchange(&slots[slot], NULL);
    if (round % 4 == 0) {
      release(block);
      block = filled(round % 9001 == 0 ? 300000 : size, (int)(state >> 40));
    } else if (round % 16 == 1) {
      block = realloc(block, size);
    }
    release(atomic_exchange(&slots[slot], atomic_exchange(&slots[other], block)));
    struct node* node = malloc(sizeof *node);
    node->next = list;
    list = node;
    while (round % 30000 == 0 && list != NULL) {
      node = list->next;
      release(list);
      list = node;
    }
    if (round == 100000 && seed == NULL) say_ready();
  }
  return NULL;
}

// Does the damage, and returns the size whose next use finds it.
static FRAME size_t damage(const char* how) {
  const size_t size = strcmp(how, "freed-large") == 0 ? 2008
                      : strcmp(how, "one-byte") == 0  ? 264
                                                      : 40;
  char* blocks[24];
  for (int i = 0; i < 24; ++i) blocks[i] = filled(size, 'x');
  for (int i = 0; i < 24; ++i) keep(blocks[i]);
  if (strcmp(how, "top") == 0) {
    char* last = keep(filled(5000, 'x'));
    tell(last + 5008, last);
    scribble(last, 'x', 5016);
    return 6000;
  }
  if (strcmp(how, "twice") == 0 || strstr(how, "fast") != NULL) {
    for (int i = 14; i < 22; ++i) release(blocks[i]);
  }
  tell(blocks[5], blocks[4]);
  if (strcmp(how, "overflow") == 0) {
    scribble(blocks[4], 'x', size + 12);
  } else if (strcmp(how, "one-byte") == 0) {
    scribble(blocks[4], 'A', size + 1);
  } else if (strcmp(how, "twice") == 0) {
    release(blocks[5]);
    release(blocks[7]);
    release(blocks[5]);
  } else {
    release(blocks[9]);
    release(blocks[5]);
    scribble(blocks[5], strstr(how, "null") != NULL ? 0 : 'y', 8);
  }
  return size;
}

static FRAME void remember_session(void) { kept[0] = memset(malloc(16384), 1, 16384); }
static FRAME void render_reply(void) {
  for (int i = 0; i < 5; ++i) release(malloc(65536));
}

// Of 64 MiB in one block, and as much in small ones, only the headers are ever touched.
static FRAME void reserve(void) {
  keep(malloc(64 << 20));
  for (int i = 0; i < 1024; ++i) keep(malloc(64 << 10));
  void* between[64];
  for (int i = 0; i < 64; ++i) {
    between[i] = filled(64 << 10, 1);
    keep(malloc(100));
  }
  for (int i = 0; i < 64; ++i) release(between[i]);
}

// Each is in a mapping of its own. The only pointers are to where those end, and one from far
// inside untouched memory.
static FRAME void lose_mapped(void) {
  const size_t size = (size_t)16 << 30;
  void** sparse =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  sparse[size / 16 + 3] = filled(1 << 20, 1);
  for (int i = 0; i < 30; ++i) {
    char* block = filled(1 << 20, 1);
    keep(block + malloc_usable_size(block));
  }
}

// Blocks of 104 bytes in random order, each with three pointers; one in a thousand is lost.
static FRAME void fill(long count) {
  struct node** all = malloc(count * sizeof(void*));
  uint64_t state = 1;
  for (long i = 0; i < count; ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const long other = (state >> 24) % (i + 1);
    all[i] = all[other];
    all[other] = filled(104, 0);
    if (i % 1000 == 0) filled(104, 1);
  }
  for (long i = 0; i < count; ++i) {
    *all[i] = (struct node){all[(i + 1) % count], all[(i + count - 1) % count], (long)all[i / 2]};
  }
  keep(all[0]);
  release(all);
}

static FRAME void* await_line_after(void* how) {
  const size_t size = damage(how);
  await_line();
  release(kept[5]);
  for (int i = 0; i < 20; ++i) filled(size, 0);
  return NULL;
}

// As after a fork, the only pointers are in shared memory for which the process has no pages.
static FRAME void share(void) {
  enum { kCount = 300, kSize = 64 << 10 };
  void** table = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < kCount; ++i) table[i] = filled(40, 1);
  madvise(table, kSize, MADV_DONTNEED);
}

int main(int argc, char** argv) {
  const char* mode = argv[1];
  if (strcmp(mode, "lose") == 0) lose();
  if (strcmp(mode, "hide") == 0) hide();
  if (strcmp(mode, "share") == 0) share();
  if (strcmp(mode, "free-twice") == 0) {
    void* block = filled(40, 1);
    for (int i = 0; i < 2; ++i) release(block);
  }
  if (strcmp(mode, "reserve") == 0) reserve();
  if (strcmp(mode, "lose-mapped") == 0) lose_mapped();
  if (strcmp(mode, "fill") == 0) fill(strtol(argv[2], NULL, 10));
  if (strcmp(mode, "no-break") == 0) {
    (void)mmap(sbrk(0), 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
               0);
    for (int i = 0; i < 1000; ++i) keep(filled(5000, 1));
    lose();
  }
  if (strcmp(mode, "churn") == 0) {
    for (long i = 1; i < strtol(argv[2], NULL, 10); ++i) start_thread_at(churn, (void*)i);
    churn(NULL);
  }
  if (strcmp(mode, "grow") == 0) {
    remember_session();
    for (say_ready();; usleep(1000)) {
      render_reply();
      remember_session();
    }
  }
  if (strcmp(mode, "damage") == 0) {
    if (argc > 3) pthread_join(start_thread_at(await_line_after, argv[2]), NULL);
    await_line_after(argv[2]);
  }
  await_line();
  return 0;
}
