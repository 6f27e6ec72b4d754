// Report: https://github.com/gabime/spdlog/issues/3104
// The terminal multiplexer has stopped reading the program's terminal. One thread blocks in a write
// to it with the log's mutex held, and all other threads queue for that mutex.
// Names: console_mutex
// Names: write_log
// Names: (?i)/dev/pts|terminal|tty|\bpty
#include <pty.h>

#include <mutex>
#include <thread>

#include "stage.h"

std::mutex console_mutex;

void write_log(long order) {
  std::lock_guard lock(console_mutex);
  fprintf(stderr, "[info] order %ld was accepted, priced and passed on to the warehouse\n", order);
}

void process_orders() {
  for (long order = 0;; ++order) write_log(order);
}

int main() {
  int master, terminal;
  must(openpty(&master, &terminal, nullptr, nullptr, nullptr) == 0, "openpty");
  if (fork() == 0) {
    close(terminal);
    execlp("sleep", "sleep", "infinity", nullptr);
  }
  close(master);
  dup2(terminal, 2);
  for (int i = 0; i < 5; ++i) std::thread(process_orders).detach();
  ready();
  pause();
}
