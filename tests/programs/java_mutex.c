// The native method of Locks.java.
#include <pthread.h>

static pthread_mutex_t native_mutex = PTHREAD_MUTEX_INITIALIZER;

// NOLINTNEXTLINE(readability-identifier-naming): JNI finds it by this name
int Java_Locks_lockNatively(void) { return pthread_mutex_lock(&native_mutex) == 0; }
