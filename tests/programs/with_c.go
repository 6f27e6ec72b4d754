// Spins in C, called from Go.
package main

/*
#include <stdio.h>

volatile unsigned sink;

__attribute__((noinline)) void spin_in_c(void) {
  puts("ready");
  fflush(stdout);
  while (sink != 1) sink += 2;
}
*/
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

func main() {
	callC()
}
