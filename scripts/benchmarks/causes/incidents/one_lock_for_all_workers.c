// Report: https://github.com/gluster/glusterfs/issues/3397
// All I/O threads pick their next request under one mutex. They spend nearly all their time in its
// queue, so more threads add nothing.
// Names: schedule_mutex
// Names: pick_request
// Load: busy
#include "stage.h"

enum { kClients = 200000 };
static pthread_mutex_t schedule_mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned served[kClients];

static int pick_request(void) {
  pthread_mutex_lock(&schedule_mutex);
  int neediest = 0;
  for (int client = 1; client < kClients; ++client)
    if (served[client] < served[neediest]) neediest = client;
  ++served[neediest];
  pthread_mutex_unlock(&schedule_mutex);
  return neediest;
}

static void* io_worker(void* file) {
  for (;;) must(pwrite(fileno(file), "x", 1, pick_request()) == 1, "pwrite");
  return NULL;
}

int main(void) {
  FILE* brick = fopen("brick.dat", "w");
  for (int i = 0; i < 16; ++i) start(io_worker, brick);
  ready();
  pause();
}
