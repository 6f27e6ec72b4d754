// astray SCENE: programs whose trouble a first look takes for something else.
#include <arpa/inet.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace {

void announce() { dprintf(STDOUT_FILENO, "ready\n"); }

[[noreturn]] void doze() {
  for (;;) sleep(1000);
}

int open_port() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 8) != 0)
    _exit(1);
  return listener;
}

pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void let_a_writer_queue() {
  std::thread(doze).detach();
  std::thread([] { pthread_rwlock_wrlock(&routes_lock); }).detach();
  while (pthread_rwlock_tryrdlock(&routes_lock) == 0) pthread_rwlock_unlock(&routes_lock);
  announce();
}

void second_read_lock() {
  pthread_rwlock_rdlock(&routes_lock);
  let_a_writer_queue();
  pthread_rwlock_rdlock(&routes_lock);
  pthread_rwlock_unlock(&routes_lock);
}

void read_lock_left_by_another() {
  std::thread([] { pthread_rwlock_rdlock(&routes_lock); }).join();
  pthread_rwlock_rdlock(&routes_lock);
  pthread_rwlock_unlock(&routes_lock);
  let_a_writer_queue();
  pthread_rwlock_rdlock(&routes_lock);
  pthread_rwlock_unlock(&routes_lock);
}

void read_past_the_file() {
  const void* mapped = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  signal(SIGBUS, [](int) {});
  announce();
  _exit(*static_cast<const volatile char*>(mapped));
}

std::mutex pool_mutex;
std::condition_variable pool_changed;

void take() {
  std::unique_lock lock(pool_mutex);
  pool_changed.wait(lock, [] { return false; });
}
void next_job() { take(); }
void with_connection() {
  std::unique_lock lock(pool_mutex);
  pool_changed.wait(lock, [] { return false; });
}
void checkout_worker() {
  std::unique_lock lock(pool_mutex);
  pool_changed.wait(lock, [] { return false; });
}

void start_two(void (*body)()) {
  for (int i = 0; i < 2; ++i) std::thread(body).detach();
}

void barrier_one_short() {
  static std::barrier all(4);
  start_two([] { all.arrive_and_wait(); });
  announce();
  all.arrive_and_wait();
}

void pool_drained() {
  start_two(with_connection);
  announce();
  doze();
}

void shop_without_orders() {
  start_two(checkout_worker);
  announce();
  doze();
}

void port_left_alone() {
  open_port();
  start_two(next_job);
  announce();
  doze();
}

// As with Rust's, the lock records no owner.
void store_entry(std::atomic<int>* word) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, nullptr);
}
void fetch_entry(std::atomic<int>* word) {
  if (word->exchange(2) != 0) syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, nullptr);
  store_entry(word);
}

void relock_on_the_heap() {
  // A thread that had the address on its stack and slept would count as the holder.
  std::thread([] {
    auto* word = new std::atomic<int>;
    for (int i = 0; i < 3; ++i) std::thread(fetch_entry, word).detach();
  }).join();
  announce();
  doze();
}

void semaphore_of_dead_child() {
  auto* gate = static_cast<sem_t*>(
      mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  sem_init(gate, 1, 0);
  if (fork() == 0) _exit(0);
  announce();
  sem_wait(gate);
}

void children_unreaped() {
  for (announce(); fork() != 0;) usleep(30000);
}

void batch_behind_a_slow_child() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) _exit(1);
  for (int i = 0; i < 12; ++i) {
    if (fork() != 0) continue;
    if (i == 0) doze();
    usleep(700000);
    _exit(0);
  }
  announce();
  char byte = 0;
  _exit(static_cast<int>(read(ends[0], &byte, 1)));
}

void threads_unjoined() {
  announce();
  for (pthread_t thread{};
       pthread_create(
           &thread, nullptr, [](void*) -> void* { return nullptr; }, nullptr) == 0;)
    usleep(2000);
}

void spin_lock_left_set() {
  std::atomic_flag taken = true;
  for (announce(); taken.test_and_set();) sched_yield();
}

void writable_for_ever() {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  const int poller = epoll_create1(0);
  epoll_event event{.events = EPOLLIN | EPOLLOUT};
  epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
  for (announce(); epoll_wait(poller, &event, 1, -1) > 0;) {
  }
}

[[noreturn]] void run_query() {
  for (std::atomic<int> turns;;) ++turns;
}

void master_of(bool spinner) {
  const int listener = open_port();
  for (int i = 0; i < 6; ++i) {
    if (fork() != 0) continue;
    if (spinner && i == 3) run_query();
    doze();
  }
  announce();
  accept(listener, nullptr, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes = {
      {"barrier_one_short", barrier_one_short},
      {"second_read_lock", second_read_lock},
      {"read_lock_left_by_another", read_lock_left_by_another},
      {"read_past_the_file", read_past_the_file},
      {"pool_drained", pool_drained},
      {"shop_without_orders", shop_without_orders},
      {"batch_behind_a_slow_child", batch_behind_a_slow_child},
      {"port_left_alone", port_left_alone},
      {"relock_on_the_heap", relock_on_the_heap},
      {"semaphore_of_dead_child", semaphore_of_dead_child},
      {"children_unreaped", children_unreaped},
      {"threads_unjoined", threads_unjoined},
      {"spin_lock_left_set", spin_lock_left_set},
      {"writable_for_ever", writable_for_ever},
      {"master_of_spinner", [] { master_of(true); }},
      {"master_of_sleepers", [] { master_of(false); }}};
  if (argc < 2 || !scenes.contains(argv[1])) return 2;
  scenes.at(argv[1])();
}
