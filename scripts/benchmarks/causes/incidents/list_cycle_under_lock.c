// Report: https://github.com/analogdevicesinc/libiio/issues/1211
// A request was put on a list twice, which made the list a ring. The next walk to its tail never
// ends, and holds the lock that other threads need.
// Names: enqueue_reader
// Names: (?i)spin|loop|CPU|running
// Names: readers_lock
// Load: busy
#include "stage.h"

struct request {
  struct request* volatile next;
};

static pthread_mutex_t readers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct request readers, requests[3];

static void enqueue_reader(struct request* request) {
  pthread_mutex_lock(&readers_lock);
  struct request* tail = &readers;
  for (struct request* next; (next = tail->next);) tail = next;
  tail->next = request;
  pthread_mutex_unlock(&readers_lock);
}

static void* cancel_readers(void* unused) {
  usleep(200000);
  pthread_mutex_lock(&readers_lock);
  readers.next = NULL;
  pthread_mutex_unlock(&readers_lock);
  return unused;
}

int main(void) {
  enqueue_reader(&requests[0]);
  enqueue_reader(&requests[1]);
  enqueue_reader(&requests[0]);
  for (int i = 0; i < 3; ++i) start(cancel_readers, NULL);
  ready();
  enqueue_reader(&requests[2]);
}
