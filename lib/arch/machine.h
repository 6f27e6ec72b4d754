// The constants of the machine that hotstack is built for. Each folder here has a machine.h, and a
// source for each of the other headers.
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/machine.h"
#else
#error "hotstack has no port to this processor"
#endif
