// Report: https://github.com/facebookresearch/faiss/issues/5206
// The parent used OpenMP before it forked. The child's parallel loop waits for the pool's threads,
// which exist only in the parent, and the parent waits for the child.
// Names: $OTHER
// Names: search_index
// Names: (?i)fork
// Flags: -fopenmp
#include <sys/wait.h>

#include "stage.h"

float vectors[4096];

static void build_index(void) {
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 4096; ++i) vectors[i] = i;
}

static float search_index(float query) {
  float sum = 0;
#pragma omp parallel for num_threads(4) reduction(+ : sum)
  for (int i = 0; i < 4096; ++i) sum += vectors[i] * query;
  return sum;
}

int main(void) {
  build_index();
  pid_t worker = fork();
  if (worker == 0) _exit(search_index(2) < 0);
  ready_with_other(worker);
  waitpid(worker, NULL, 0);
}
