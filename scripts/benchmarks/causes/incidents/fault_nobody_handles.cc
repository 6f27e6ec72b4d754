// Report: https://github.com/xenia-project/xenia/pull/2365
// An emulator's SIGSEGV handler deals with faults in guest memory, and just returns from others. So
// one thread repeats a host instruction that follows a null pointer.
// Names: mix_voice
// Names: (?i)SEGV|\bfault
// Load: busy
#include <signal.h>

#include <thread>

#include "stage.h"

struct Voice {
  int volume;
};

char guest_memory[4096];
Voice* volatile current_voice;
volatile int level;

void on_exception(int, siginfo_t* info, void*) {
  char* address = static_cast<char*>(info->si_addr);
  if (address >= guest_memory && address < guest_memory + sizeof guest_memory) _exit(3);
}

void mix_voice() {
  for (;; usleep(5000)) level = current_voice->volume;
}

int main() {
  struct sigaction action = {};
  action.sa_sigaction = on_exception;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  std::thread(mix_voice).detach();
  ready();
  for (;;) usleep(16'000);
}
