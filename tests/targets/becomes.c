// Works for a moment and then execs its arguments. It is built twice, with different names for
// WORK, at the same fixed addresses.
#include "targets/target.h"

FRAME void WORK(void) { burn(500000000); }

int main(int argc, char** argv) {
  WORK();
  return argc > 1 ? execv(argv[1], argv + 1) : 2;
}
