// An MPI job in which rank 2 never reaches the barrier.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void say_ready(int rank) {
  printf("ready %d %d\n", rank, getpid());
  fflush(stdout);
}

static void wait_for_input(int rank) {
  say_ready(rank);
  for (;;) sleep(100);  // in wait_for_input
}

static void exchange(int rank) {
  say_ready(rank);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 2) wait_for_input(rank);
  exchange(rank);
  MPI_Finalize();
}
