// Report: https://github.com/rakshasa/libtorrent/pull/707
// Two objects on the heap each have a mutex. One calls back into the other with its own held, while
// a second thread goes the opposite way.
// Names: bind_address|on_listening
// Names: close_all|set_address
// Names: (?i)dead.?lock|cycle|each other
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "stage.h"

class SocketManager {
 public:
  void open_listener(const std::function<void()>& on_listening) {
    std::lock_guard lock(sockets_mutex_);
    usleep(300'000);
    on_listening();
  }

  void close_all() {
    std::lock_guard lock(sockets_mutex_);
    puts("closed");
  }

 private:
  std::mutex sockets_mutex_;
};

class NetworkConfig {
 public:
  int bind_address() {
    std::lock_guard lock(config_mutex_);
    return address_;
  }

  void set_address(int address, SocketManager& sockets) {
    std::lock_guard lock(config_mutex_);
    address_ = address;
    usleep(300'000);
    ready();
    sockets.close_all();
  }

 private:
  int address_ = 0;
  std::mutex config_mutex_;
};

int main() {
  auto sockets = std::make_unique<SocketManager>();
  auto config = std::make_unique<NetworkConfig>();
  std::thread reload([&] { config->set_address(2, *sockets); });
  sockets->open_listener([&] { printf("%d\n", config->bind_address()); });
  reload.join();
}
