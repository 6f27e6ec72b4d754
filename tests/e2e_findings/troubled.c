// One process for each kind of trouble, and for its healthy look-alike: `troubled SCENE [ARG]`.
// It prints "ready" once the scene is under way.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char* argument;
static volatile unsigned long counter;
static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static int channel[2];

static void ready(long detail) { dprintf(STDOUT_FILENO, "ready %ld\n", detail); }

static void rest(void) {
  for (;;) pause();
}

struct Job {
  const char* name;
  void (*body)(void);
};

static void* run_named(void* job) {
  const struct Job own = *(struct Job*)job;
  free(job);
  pthread_setname_np(pthread_self(), own.name);
  own.body();
  return NULL;
}

static pthread_t start(const char* name, void (*body)(void)) {
  struct Job* job = malloc(sizeof *job);
  *job = (struct Job){name, body};
  pthread_t thread;
  pthread_create(&thread, NULL, run_named, job);
  return thread;
}

static void start_many(int count, void (*body)(void)) {
  while (count-- > 0) start("worker", body);
  ready(0);
}

static void compute(unsigned long steps) {
  for (unsigned long end = counter + steps; counter < end;) ++counter;
}

static void spin_in_place(void) {
  ready(0);
  for (;;) ++counter;
}

static void parse(void) { compute(20000); }
static void plan(void) { compute(20000); }

static void spin_over_calls(void) {
  ready(0);
  for (;;) {
    parse();
    plan();
  }
}

static void spin_in_kernel(void) {
  static char buffer[1 << 20];
  const int zero = open("/dev/zero", O_RDONLY);
  ready(0);
  while (read(zero, buffer, sizeof buffer) > 0) {
  }
}

static void descend(int depth) {
  // By the clock, so that a slow machine goes as deep as a fast one.
  static time_t last;
  for (struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now) == 0; compute(1000)) {
    if (now.tv_nsec / 5000000 == last) continue;
    last = now.tv_nsec / 5000000;
    break;
  }
  if (depth < 100000) descend(depth + 1);
}

static void spin_deeper(void) {
  ready(0);
  descend(0);
}

// With an argument, the descriptor is at its end: always ready, and with nothing to read.
static void event_loop(void) {
  struct pollfd client[64];
  const int input = memfd_create("requests", 0);
  if (ftruncate(input, *argument != '\0' ? 0 : 1L << 40) != 0) return;
  for (int i = 0; i < 64; ++i) client[i] = (struct pollfd){input, POLLIN, 0};
  ready(0);
  while (poll(client, 64, -1) > 0 && read(input, &(char){0}, 1) >= 0) compute(3000);
}

static void work_and_rest(void) {
  ready(0);
  for (;; usleep(30000)) compute(1000000);
}

static void lock_both(pthread_mutex_t* first, pthread_mutex_t* second) {
  pthread_mutex_lock(first);
  if (pthread_barrier_wait(&both) != 0) ready(0);
  const struct timespec late = {time(NULL) + 1000, 0};
  if (strcmp(argument, "timed") == 0) pthread_mutex_timedlock(second, &late);
  pthread_mutex_lock(second);
}

static void pay(void) { lock_both(&accounts, &ledger); }
static void audit(void) { lock_both(&ledger, &accounts); }

static void deadlock(void) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  if (strcmp(argument, "recursive") == 0) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
  if (strcmp(argument, "robust") == 0) pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&accounts, &kind);
  pthread_mutex_init(&ledger, &kind);
  pthread_barrier_init(&both, NULL, 2);
  start("payer", pay);
  start("auditor", audit);
  if (strcmp(argument, "without-main") == 0) pthread_exit(NULL);
}

static void take_accounts(void) { pthread_mutex_lock(&accounts); }

static void relock(void) {
  take_accounts();
  ready(0);
  take_accounts();
}

static void dead_owner(void) {
  pthread_join(start("leaver", take_accounts), NULL);
  ready(0);
  take_accounts();
}

static void long_hold(void) {
  take_accounts();
  start_many(4, take_accounts);
}

// Much longer than the wait for a CPU that follows it.
static void write_under_lock(void) { usleep(50000); }

static void contend(void) {
  for (;; usleep(500)) {
    pthread_mutex_lock(&accounts);
    if (strcmp(argument, "computing") == 0) {
      compute(5000000);
    } else {
      write_under_lock();
    }
    pthread_mutex_unlock(&accounts);
  }
}

static void contention(void) { start_many(12, contend); }

static void share_briefly(void) {
  for (;; usleep(2000)) {
    pthread_mutex_lock(&accounts);
    pthread_mutex_unlock(&accounts);
  }
}

static void light_locking(void) { start_many(6, share_briefly); }

static void await_job(void) {
  pthread_mutex_lock(&ledger);
  for (;;) pthread_cond_wait(&work, &ledger);
}

static void idle_pool(void) {
  start_many(argument[0] != 0 ? (int)strtol(argument, NULL, 10) : 8, await_job);
}

static void lead_or_follow(void) {
  for (char job;; usleep(1000)) {
    pthread_mutex_lock(&accounts);
    if (read(channel[0], &job, 1) < 0) return;
    pthread_mutex_unlock(&accounts);
  }
}

static void leader_follower_pool(void) {
  start_many(6, lead_or_follow);
  while (write(channel[1], "j", 1) == 1) usleep(50000);
}

static void poll_for_clients(void) {
  for (struct pollfd listener = {channel[0], POLLIN, 0};; usleep(100)) {
    pthread_mutex_lock(&accounts);
    poll(&listener, 1, 50);
    pthread_mutex_unlock(&accounts);
  }
}

static void listening_pool(void) {
  const struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
  channel[0] = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(channel[0], (const struct sockaddr*)&address, sizeof address) != 0) return;
  if (listen(channel[0], 1) == 0) start_many(8, poll_for_clients);
}

static void child_setup(void) {
  ready(getpid());
  rest();
}

static void stuck_vfork(void) {
  if (vfork() == 0) child_setup();
}

static void quick_vforks(void) {
  for (ready(0);; wait(NULL)) {
    if (vfork() == 0) _exit(usleep(2000));
  }
}

static void fork_and_read(void) {
  int error = 0;
  if (fork() == 0) child_setup();
  close(channel[1]);
  counter = read(channel[0], &error, sizeof error);
}

static void spawn_program(void) { fork_and_read(); }
static void collect_result(void) { fork_and_read(); }

static void prefork(void) {
  if (fork() == 0) child_setup();
  wait(NULL);
}

// A FUSE mount, private to this process, whose server never answers.
static void dead_mount(void) {
  char text[4096];
  snprintf(text, sizeof text, "fd=%d,rootmode=40000,user_id=0,group_id=0",
           open("/dev/fuse", O_RDWR));
  if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      mount("dead", argument, "fuse", 0, text) != 0) {
    exit(1);
  }
  snprintf(text, sizeof text, "%s/data", argument);
  ready(0);
  open(text, O_RDONLY);
}

static void open_files(void) {
  closefrom(3);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100});
  while (dup(STDIN_FILENO) < strtol(argument, NULL, 10) - 1) {
  }
  ready(0);
}

static void* touch(size_t size) {
  return memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
                size);
}

static void hold_memory(void) {
  touch(strtol(argument, NULL, 10) << 20);
  ready(0);
}

static void fill_cache(void) {
  static char block[1 << 20];
  const int file = open(argument, O_WRONLY | O_CREAT, 0600);
  for (int i = 0; i < 96 && write(file, block, sizeof block) > 0; ++i) fdatasync(file);
  ready(0);
}

static void remember(void) { touch(64 << 10); }

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// This and `churn` go by the clock, so that their pace does not follow the machine's load.
static void leak(void) {
  ready(0);
  // Nearly all of its running time is elsewhere.
  for (long due = now_ms(), end = due + 80000; due < end; usleep(3000)) {
    for (; due < now_ms(); due += 4) remember();
    compute(500000);
  }
}

static void churn(void) {
  ready(0);
  for (long due = now_ms();;) {
    char* blocks[20];
    for (int i = 0; i < 20; ++i, due += 10) {
      blocks[i] = touch(1 << 20);
      while (now_ms() < due) usleep(3000);
    }
    for (int i = 0; i < 20; ++i) munmap(blocks[i], 1 << 20);
  }
}

static int listener;
static int client;
static void on_timer(void) { sleep(1000); }
static void on_pipe(void) { counter = read(channel[0], &(char){0}, 1); }
static void on_socket(void) { recv(client, &(char){0}, 1, 0); }
static void on_poll(void) { poll(&(struct pollfd){client, POLLIN, 0}, 1, -1); }
static void on_accept(void) { counter = accept(listener, NULL, NULL); }
static void on_fifo(void) { open("fifo", O_RDONLY); }
static void on_flock(void) { flock(open("held.lock", O_RDONLY), LOCK_EX); }

static void on_semaphore(void) {
  sem_t none;
  sem_init(&none, 0, 0);
  sem_wait(&none);
}

static void on_child(void) {
  if (fork() == 0) rest();
  wait(NULL);
}

static void waits(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  listener = socket(AF_INET, SOCK_STREAM, 0);
  client = socket(AF_INET, SOCK_STREAM, 0);
  if (chdir(argument) != 0 || bind(listener, &address, sizeof address) != 0 ||
      listen(listener, 1) != 0 ||
      getsockname(listener, &address, &(socklen_t){sizeof address}) != 0 ||
      connect(client, &address, sizeof address) != 0 || accept(listener, NULL, NULL) < 0) {
    exit(1);
  }
  mkfifo("fifo", 0600);
  flock(open("held.lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
  take_accounts();
#define START(body) start(#body, body)
  START(on_timer);
  START(on_pipe);
  START(on_socket);
  START(on_poll);
  START(on_accept);
  START(on_fifo);
  START(on_flock);
  START(on_semaphore);
  START(on_child);
  START(take_accounts);
  const pthread_t last = START(await_job);
  ready(ntohs(address.sin_port));
  pthread_join(last, NULL);
}

int main(int argc, char** argv) {
#define SCENE(body) \
  { #body, body }
  static const struct Job scenes[] = {
      SCENE(spin_in_place),  SCENE(spin_over_calls),
      SCENE(spin_in_kernel), SCENE(spin_deeper),
      SCENE(event_loop),     SCENE(work_and_rest),
      SCENE(deadlock),       SCENE(relock),
      SCENE(dead_owner),     SCENE(long_hold),
      SCENE(contention),     SCENE(light_locking),
      SCENE(idle_pool),      SCENE(leader_follower_pool),
      SCENE(listening_pool), SCENE(stuck_vfork),
      SCENE(quick_vforks),   SCENE(spawn_program),
      SCENE(collect_result), SCENE(prefork),
      SCENE(open_files),     SCENE(hold_memory),
      SCENE(fill_cache),     SCENE(leak),
      SCENE(churn),          SCENE(waits),
      SCENE(dead_mount),
  };
  argument = argc > 2 ? argv[2] : "";
  if (argc < 2 || pipe2(channel, O_CLOEXEC) != 0) return 2;
  for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; ++i) {
    if (strcmp(argv[1], scenes[i].name) != 0) continue;
    scenes[i].body();
    rest();
  }
  return 2;
}
