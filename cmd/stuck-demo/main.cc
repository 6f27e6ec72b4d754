// A small server with a bug, for `scripts/run` to profile: its indexer probes a full hash table
// for ever, while the workers wait for it. It gives up after three seconds.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

namespace demo {

std::array<std::atomic<uint64_t>, 64> table;
std::mutex mutex;
std::condition_variable index_ready;
bool ready = false;

[[gnu::noinline]] uint64_t hash_key(uint64_t key) {
  for (int round = 0; round < 12; ++round) key = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
  return key;
}

[[gnu::noinline]] void insert(uint64_t key) {
  uint64_t attempt = 0;
  while (table[hash_key(key + attempt) % table.size()] != 0) ++attempt;
  table[hash_key(key + attempt) % table.size()] = key;
}

[[gnu::noinline]] void rebuild_index() {
  pthread_setname_np(pthread_self(), "indexer");
  for (uint64_t key = 1; key <= 100; ++key) insert(key);
  const std::lock_guard lock(mutex);
  ready = true;
  index_ready.notify_all();
}

[[gnu::noinline]] void serve(int number) {
  pthread_setname_np(pthread_self(), ("worker-" + std::to_string(number)).c_str());
  std::unique_lock lock(mutex);
  while (!ready) index_ready.wait(lock);
}

void* run_indexer(void* /*unused*/) {
  rebuild_index();
  return nullptr;
}

void* run_worker(void* number) {
  serve(*static_cast<int*>(number));
  return nullptr;
}

}  // namespace demo

int main() {
  std::array<int, 4> numbers = {0, 1, 2, 3};
  pthread_t thread{};
  for (int& number : numbers) pthread_create(&thread, nullptr, demo::run_worker, &number);
  pthread_create(&thread, nullptr, demo::run_indexer, nullptr);
  sleep(3);
  _exit(0);
}
