// What tells a node with a V8 of the future.
#include <stdio.h>
#include <unistd.h>

int v8dbg_SmiTag = 0;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void) {
  puts("ready");
  fflush(stdout);
  pause();
}
