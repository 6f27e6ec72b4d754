// Report: https://github.com/libevent/libevent/pull/379
// A library closed a descriptor that the event loop still watches. poll returns POLLNVAL at once,
// and the loop has no case for that.
// Names: dispatch_events
// Names: POLLNVAL|EBADF|(?i:closed|not open|invalid|(descriptor|fd) 4\b)
// Load: busy
#include <poll.h>

#include "stage.h"

static void dispatch_events(int listener, int resolver) {
  struct pollfd watched[] = {{listener, POLLIN, 0}, {resolver, POLLIN, 0}};
  char answer[512];
  while (poll(watched, 2, 30000) >= 0) {
    if (watched[0].revents & POLLIN) close(accept(listener, NULL, NULL));
    if (watched[1].revents & POLLIN) recv(resolver, answer, sizeof answer, 0);
  }
}

int main(void) {
  int listener = listen_on_port();
  int resolver = socket(AF_INET, SOCK_DGRAM, 0);
  ready();
  close(resolver);
  dispatch_events(listener, resolver);
}
