// An array whose length is not fixed.
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  (void)argv;
  const size_t length = (size_t)argc + 2;
  int squares[length];
  for (int i = 0; i < argc + 2; ++i) squares[i] = i * i;
  puts("ready");
  fflush(stdout);
  pause();
  return (int)write(STDOUT_FILENO, squares, length);
}
