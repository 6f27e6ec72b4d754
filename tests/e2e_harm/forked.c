// Children sleep below 1 MB of frames that were made before the fork, and so are shared.
#include "e2e_harm/tally.h"

FRAME void descend(int kilobytes) {
  volatile char frame[1000];
  for (size_t i = 0; i < sizeof frame; ++i) frame[i] = 1;
  if (kilobytes > 0) descend(kilobytes - 1);
  for (int i = 0; i < 4; ++i) {
    while (fork_helper() == 0) pause();
  }
  say_ready();
  answer_for_ever();
}

int main(void) { descend(1000); }
