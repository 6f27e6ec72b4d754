// plugin_host A B ROUNDS: loads, runs and unloads two libraries in turn, which so share an address.
#include <dlfcn.h>

#include "targets/target.h"

FRAME void use(const char* path, long rounds) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) die(dlerror());
  ((void (*)(long))dlsym(library, "enter"))(rounds);
  dlclose(library);
}

FRAME void use_a(const char* path, long rounds) { use(path, rounds); }
FRAME void use_b(const char* path, long rounds) { use(path, rounds); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long rounds = strtol(argv[3], NULL, 10);
  say_ready();
  for (;;) {
    use_a(argv[1], rounds);
    use_b(argv[2], rounds);
  }
}
