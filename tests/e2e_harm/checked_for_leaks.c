// A correct program, built with AddressSanitizer, whose leak check at exit attaches to it.
#include "e2e_harm/tally.h"

int main(void) { compute_for(70000000); }
