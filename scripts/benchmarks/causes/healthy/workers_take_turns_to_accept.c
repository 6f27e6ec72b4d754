// An idle server whose workers accept under a mutex, so that only one is woken by a connection. The
// main thread joins them.
#include "stage.h"

static pthread_mutex_t accept_mutex = PTHREAD_MUTEX_INITIALIZER;
static int listener;

static void* serve_clients(void* unused) {
  for (;;) {
    pthread_mutex_lock(&accept_mutex);
    int client = accept(listener, NULL, NULL);
    pthread_mutex_unlock(&accept_mutex);
    close(client);
  }
  return unused;
}

int main(void) {
  listener = listen_on_port();
  pthread_t last;
  for (int i = 0; i < 6; ++i) last = start(serve_clients, NULL);
  ready();
  pthread_join(last, NULL);
}
