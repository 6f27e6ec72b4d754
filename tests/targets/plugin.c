// Built twice, with different names for WORK and the same layout.
#include "targets/target.h"

FRAME void WORK(long rounds) { burn(rounds); }
FRAME void enter(long rounds) { WORK(rounds); }
