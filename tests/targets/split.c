// Spends 60, 30 and 10 per cent of its time in three functions.
#include "targets/target.h"

FRAME void work(long rounds) { burn(rounds); }
FRAME void sixty(void) { work(600000); }
FRAME void thirty(void) { work(300000); }
FRAME void ten(void) { work(100000); }

int main(void) {
  say_ready();
  for (;;) {
    sixty();
    thirty();
    ten();
  }
}
