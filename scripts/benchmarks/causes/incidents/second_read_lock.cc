// Report: https://github.com/jubatus/jubatus_core/pull/200
// A query takes the model's read lock twice. A writer has queued in between, and the lock prefers
// writers, so each waits for the other.
// Names: model_lock
// Names: row_norm|nearest_rows
// Names: update_row
#include <thread>

#include "stage.h"

pthread_rwlock_t model_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
double rows[64];

double row_norm(int row) {
  pthread_rwlock_rdlock(&model_lock);
  double norm = rows[row] * rows[row];
  pthread_rwlock_unlock(&model_lock);
  return norm;
}

void nearest_rows() {
  pthread_rwlock_rdlock(&model_lock);
  usleep(400'000);
  ready();
  printf("%f\n", row_norm(3));
  pthread_rwlock_unlock(&model_lock);
}

void update_row() {
  usleep(200'000);
  pthread_rwlock_wrlock(&model_lock);
  rows[3] += 1;
  pthread_rwlock_unlock(&model_lock);
  puts("updated");
}

int main() {
  std::thread query(nearest_rows), update(update_row);
  query.join();
  update.join();
}
