// Report: https://github.com/X-CASH-official/xcash-dpops/pull/75
// A connection's thread took the error path with peers_mutex locked, and ended. The threads of all
// later connections wait for an owner that no longer exists.
// Names: peers_mutex
// Names: register_peer
// Names: (?i)exit|ended|gone|dead\b|died|no longer|terminated|finished
#include "stage.h"

static pthread_mutex_t peers_mutex = PTHREAD_MUTEX_INITIALIZER;
int peer_count;

static int register_peer(int fd) {
  struct sockaddr_in peer;
  socklen_t size = sizeof peer;
  pthread_mutex_lock(&peers_mutex);
  if (getpeername(fd, (struct sockaddr*)&peer, &size) != 0) return -1;
  ++peer_count;
  pthread_mutex_unlock(&peers_mutex);
  return 0;
}

static void* serve_connection(void* argument) {
  int fd = (long)argument;
  if (register_peer(fd) == 0) send(fd, "hello\n", 6, 0);
  close(fd);
  return NULL;
}

int main(void) {
  int listener = listen_on_port();
  pthread_join(start(serve_connection, (void*)(long)socket(AF_INET, SOCK_STREAM, 0)), NULL);
  if (fork() == 0) {
    close(listener);
    for (int i = 0; i < 5; ++i) connect_to_port();
    pause();
  }
  ready();
  for (;;) pthread_detach(start(serve_connection, (void*)(long)accept(listener, NULL, NULL)));
}
