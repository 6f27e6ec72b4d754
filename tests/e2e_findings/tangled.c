// Processes that wait for each other, for themselves or in vain: `tangled SCENE [ARG]`. It prints
// "ready" just before the last step into the wait.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char* argument;
static volatile long counter;
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t reply_came = PTHREAD_COND_INITIALIZER;
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;
static sem_t step;
static char byte;

static void ready(void) { dprintf(STDOUT_FILENO, "ready\n"); }

static void rest(void) {
  for (;;) pause();
}

static void* run_body(void* body) {
  ((void (*)(void))body)();
  return NULL;
}

static pthread_t start(void (*body)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_body, (void*)body);
  return thread;
}

// True in the child.
static int fork_as(const char* name) { return fork() == 0 && prctl(PR_SET_NAME, name) == 0; }

static void take_state(void) { pthread_mutex_lock(&state_lock); }

static void join_under_lock(void) {
  take_state();
  ready();
  pthread_join(start(take_state), NULL);
}

static void rewrite_routes(void) { pthread_rwlock_wrlock(&routes_lock); }

static void upgrade(void) {
  start(rest);
  pthread_rwlock_rdlock(&routes_lock);
  ready();
  rewrite_routes();
}

static void print_under_state(void) {
  take_state();
  sem_post(&step);
  fputs("never\n", stderr);
}

static void stream_against_mutex(void) {
  flockfile(stderr);
  start(print_under_state);
  sem_wait(&step);
  ready();
  take_state();
}

static void build_tables(void) {
  ready();
  pthread_once(&tables_once, build_tables);
}

static void once_again(void) { pthread_once(&tables_once, build_tables); }

static void await_reply(void) {
  take_state();
  pthread_cond_wait(&reply_came, &state_lock);
}

static void lost_wakeup(void) {
  ready();
  pthread_join(start(await_reply), NULL);
}

static void await_reply_under_state(void) {
  static pthread_mutex_t reply_lock = PTHREAD_MUTEX_INITIALIZER;
  take_state();
  pthread_mutex_lock(&reply_lock);
  sem_post(&step);
  pthread_cond_wait(&reply_came, &reply_lock);
}

static void condition_under_lock(void) {
  start(await_reply_under_state);
  sem_wait(&step);
  ready();
  take_state();
}

static struct {
  long total;
  struct {
    long items[8];
    pthread_cond_t has_room;
  } lanes[4];
} queue;

static void queue_push(void) {
  pthread_mutex_lock(&state_lock);
  for (;;) pthread_cond_wait(&queue.lanes[2].has_room, &state_lock);
}

static void tick(void) {
  for (;;) usleep(300000);
}

static void consumer_gone(void) {
  start(tick);
  ready();
  queue_push();
}

static void on_term(int signal) { counter = signal + sem_post(&step); }

static void await_sigterm(void) {
  signal(SIGTERM, on_term);
  ready();
  sem_wait(&step);
}

static pthread_t sleeper;
static void join_sleeper(void) { pthread_join(sleeper, NULL); }

static void exit_behind_thread(void) {
  sleeper = start(rest);
  atexit(join_sleeper);
  ready();
  exit(0);
}

static void hold_and_spin(void) {
  take_state();
  sem_post(&step);
  for (;;) ++counter;
}

static void holder_spins(void) {
  start(hold_and_spin);
  sem_wait(&step);
  ready();
  take_state();
}

static void hold_and_rest(void) {
  take_state();
  sem_post(&step);
  rest();
}

static void lock_left_in_parent(void) {
  start(hold_and_rest);
  sem_wait(&step);
  if (fork_as("orphaned")) {
    ready();
    take_state();
  }
  wait(NULL);
}

static void flood(int fd) {
  static char block[4096];
  while (write(fd, block, sizeof block) > 0) {
  }
}

static void wait_before_reading(void) {
  int ends[2];
  if (pipe(ends) != 0) return;
  if (fork_as("flooder")) {
    close(ends[0]);
    ready();
    flood(ends[1]);
  }
  close(ends[1]);
  wait(NULL);
}

// The one that took the lock has ended, and its child has it now.
static void inherited_flock(void) {
  if (fork_as("taker")) {
    flock(open("job.lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
    if (fork_as("heir")) rest();
    _exit(0);
  }
  wait(NULL);
  ready();
  flock(open("job.lock", O_RDONLY), LOCK_EX);
}

__attribute__((noipa)) static void lock_cache(int set, struct sembuf* take) {
  counter = semop(set, take, 1);
}

// A child takes it, and has `ended` or `stays`; or has taken a `job` that it counts, and ended.
static void system_v_semaphore(void) {
  if (unshare(CLONE_NEWIPC) != 0) _exit(1);
  const int set = semget(IPC_PRIVATE, 1, 0600);
  const int stays = strcmp(argument, "stays") == 0;
  struct sembuf take = {0, -1, stays ? SEM_UNDO : 0};
  int taken[2];
  pipe(taken);
  if (fork_as("taker")) {
    semctl(set, 0, SETVAL, 1);
    semop(set, &take, 1);
    write(taken[1], "", 1);
    if (stays) rest();
    _exit(0);
  }
  read(taken[0], &byte, 1);
  if (!stays) wait(NULL);
  ready();
  if (strcmp(argument, "ended") == 0) lock_cache(set, &take);
  semop(set, &take, 1);
}

static struct sockaddr_storage address;
static socklen_t address_size = sizeof address;

// On a Unix socket if the argument has "unix" in it.
static int listen_here(void) {
  if (strstr(argument, "unix") != NULL) {
    *(struct sockaddr_un*)&address = (struct sockaddr_un){AF_UNIX, "db.sock"};
    address_size = sizeof(struct sockaddr_un);
  } else {
    *(struct sockaddr_in*)&address =
        (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
  }
  const int listener = socket(address.ss_family, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr*)&address, address_size) != 0 ||
      getsockname(listener, (struct sockaddr*)&address, &address_size) != 0) {
    exit(1);
  }
  listen(listener, 64);
  return listener;
}

static int send_request(void) {
  const int server = socket(address.ss_family, SOCK_STREAM, 0);
  if (connect(server, (struct sockaddr*)&address, address_size) != 0) exit(1);
  counter = write(server, "?", 1);
  return server;
}

static void handle_request(int client) {
  counter = read(client, &byte, 1);
  // A long poll: it goes on listening to the client, and to others.
  if (strstr(argument, "patient") != NULL) poll(&(struct pollfd){client, POLLIN, 0}, 1, 100000);
  take_state();
  take_state();
}

static void client_of_server(void) {
  const int listener = listen_here();
  if (fork_as("server")) handle_request(accept(listener, NULL, NULL));
  close(listener);
  const int server = send_request();
  ready();
  counter = read(server, &byte, 1);
}

static void proxy_of_dead_upstream(void) {
  const int upstream = listen_here();
  if (fork_as("upstream")) rest();
  close(upstream);
  const int poller = epoll_create1(0);
  for (int i = 0; i < 30; ++i) {
    epoll_ctl(poller, EPOLL_CTL_ADD, send_request(), &(struct epoll_event){EPOLLIN, {0}});
  }
  ready();
  for (struct epoll_event event;;) epoll_wait(poller, &event, 1, 300);
}

// With "hung", a client waits to be accepted.
static void server(void) {
  const int listener = listen_here();
  if (strstr(argument, "hung") == NULL) {
    ready();
    counter = accept(listener, NULL, NULL);
  }
  send_request();
  ready();
  sleep(1000);
}

static void write_to_full_disk(void) {
  const int disk = open("/dev/full", O_WRONLY);
  ready();
  while (write(disk, "x", 1) < 0) {
  }
}

static void connect_in_vain(void) {
  close(listen_here());
  for (ready();; usleep(100000)) {
    const int attempt = socket(AF_INET, SOCK_STREAM, 0);
    counter = connect(attempt, (struct sockaddr*)&address, address_size);
    close(attempt);
  }
}

static void woken_by_closed_peer(void) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const int poller = epoll_create1(0);
  epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {0}});
  close(ends[1]);
  ready();
  for (struct epoll_event event;;) epoll_wait(poller, &event, 1, -1);
}

static void ignore_fault(int signal) { counter = signal; }

static void fault_for_ever(void) {
  signal(SIGSEGV, ignore_fault);
  ready();
  *(volatile long*)(counter + 0x10) = 1;
}

static void digest_file(void) {
  const int input = open("input", O_RDWR | O_CREAT, 0600);
  if (ftruncate(input, 1L << 40) != 0) return;
  ready();
  for (char block[4096]; read(input, block, sizeof block) > 0;) {
    for (int i = 0; i < 100000; ++i) ++counter;
  }
}

// By the clock, so that its pace does not follow the machine's load.
static void every_20_ms(void (*leak)(void)) {
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  ready();
  for (int i = 0; i < 900; ++i, leak()) {
    due.tv_sec += (due.tv_nsec + 20000000) / 1000000000;
    due.tv_nsec = (due.tv_nsec + 20000000) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
}

static void open_settings(void) { counter = open("settings", O_RDONLY | O_CREAT, 0600); }
static void start_watcher(void) { start(rest); }
static void* volatile session;
static void keep_session(void) { session = memset(malloc(30000), 1, 30000); }

// The scratch block is the first to touch each new page.
static void serve_with_scratch(void) {
  for (int i = 0; i < 4; ++i, keep_session()) free(memset(malloc(100000), 2, 100000));
}

static void leak_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
  every_20_ms(open_settings);
}

static int log_file;
static void save_log(void) { counter = fcntl(log_file, F_DUPFD_CLOEXEC, 0); }

// The number that is leaked has just been used by another.
static void read_settings_then_save(void) {
  close(open("settings", O_RDONLY | O_CREAT, 0600));
  save_log();
}

static void leak_duplicates(void) {
  log_file = open("log", O_WRONLY | O_CREAT, 0600);
  every_20_ms(read_settings_then_save);
}

static void leak_threads(void) { every_20_ms(start_watcher); }
static void leak_behind_scratch(void) { every_20_ms(serve_with_scratch); }

// To a port, without blocking, or to a Unix socket. The exit status tells whether that has worked.
static void connect_once(void) {
  const uint16_t port = (uint16_t)strtol(argument, NULL, 10);
  if (port == 0) {
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%s", argument);
    _exit(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr*)&path, sizeof path) != 0);
  }
  static struct sockaddr_in address;
  address = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  struct pollfd peer = {socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT};
  int error = connect(peer.fd, (struct sockaddr*)&address, sizeof address);
  poll(&peer, 1, -1);
  getsockopt(peer.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  _exit(error != 0);
}

int main(int argc, char** argv) {
#define SCENE(body) \
  { #body, body }
  static const struct {
    const char* name;
    void (*body)(void);
  } scenes[] = {
      SCENE(join_under_lock),
      SCENE(upgrade),
      SCENE(stream_against_mutex),
      SCENE(once_again),
      SCENE(lost_wakeup),
      SCENE(condition_under_lock),
      SCENE(consumer_gone),
      SCENE(await_sigterm),
      SCENE(exit_behind_thread),
      SCENE(holder_spins),
      SCENE(lock_left_in_parent),
      SCENE(wait_before_reading),
      SCENE(inherited_flock),
      SCENE(system_v_semaphore),
      SCENE(client_of_server),
      SCENE(proxy_of_dead_upstream),
      SCENE(server),
      SCENE(write_to_full_disk),
      SCENE(connect_in_vain),
      SCENE(connect_once),
      SCENE(woken_by_closed_peer),
      SCENE(fault_for_ever),
      SCENE(digest_file),
      SCENE(leak_descriptors),
      SCENE(leak_duplicates),
      SCENE(leak_threads),
      SCENE(leak_behind_scratch),
  };
  argument = argc > 2 ? argv[2] : "";
  sem_init(&step, 0, 0);
  for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof scenes[0]; ++i) {
    if (strcmp(argv[1], scenes[i].name) != 0) continue;
    scenes[i].body();
    rest();
  }
  return 2;
}
