// Two threads relax a grid and report each hundredth step. One has less to do, and spins at the
// barrier for the other.
// Load: busy
// Flags: -fopenmp
#include "stage.h"

enum { kSide = 600 };
static double grid[2][kSide][kSide];

static void relax(int from) {
#pragma omp parallel for num_threads(2) schedule(static, 400)
  for (int y = 1; y < kSide - 1; ++y)
    for (int x = 1; x < kSide - 1; ++x)
      grid[!from][y][x] = 1 + (grid[from][y - 1][x] + grid[from][y + 1][x] + grid[from][y][x - 1] +
                               grid[from][y][x + 1]) /
                                  4;
}

int main(void) {
  ready();
  for (long step = 0;; ++step) {
    relax(step % 2);
    if (step % 100 == 0) dprintf(1, "step %ld: %f\n", step, grid[0][kSide / 2][kSide / 2]);
  }
}
