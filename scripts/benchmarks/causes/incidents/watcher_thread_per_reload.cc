// Report: https://github.com/habitat-sh/habitat/issues/5416
// Each reload of a service starts a new thread to watch its settings, and nothing stops the old
// one.
// Names: (?i)threads
// Names: (?i)leak|grow|pil(e|ing)|limit|more|new\b
// Names: watch_settings|reload_service
#include <sys/stat.h>

#include <chrono>
#include <thread>

#include "stage.h"

void watch_settings() {
  for (struct stat status;; std::this_thread::sleep_for(std::chrono::seconds(30)))
    stat(".", &status);
}

void reload_service() { std::thread(watch_settings).detach(); }

int main() {
  for (int i = 0; i < 40; ++i) reload_service();
  ready();
  for (;; usleep(125'000)) reload_service();
}
