// An idle service: its workers wait on a condition variable with no timeout, one thread waits for
// connections, and the main thread for a signal to stop.
#include <signal.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "stage.h"

std::mutex clients_mutex;
std::condition_variable client_arrived;
std::vector<int> clients;

void serve_clients() {
  for (std::unique_lock lock(clients_mutex);; clients.pop_back()) {
    client_arrived.wait(lock, [] { return !clients.empty(); });
    close(clients.back());
  }
}

void accept_clients(int listener) {
  for (;; client_arrived.notify_one()) {
    int client = accept(listener, nullptr, nullptr);
    std::lock_guard lock(clients_mutex);
    clients.push_back(client);
  }
}

int main() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  for (int i = 0; i < 8; ++i) std::thread(serve_clients).detach();
  std::thread(accept_clients, listen_on_port()).detach();
  ready();
  int number;
  sigwait(&stop, &number);
  _exit(0);
}
