// A JIT compiler in small: it runs one loop of generated code, and for each line of its input adds
// to its perf map that the loop has that name.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int sink;

static void* call_generated(void* code) {
  ((void (*)(void))code)();
  return sink ? code : NULL;
}

int main(void) {
  // push %rbp; mov %rsp,%rbp; jmp .
  static const unsigned char kLoop[] = {0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe};
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof kLoop);
  pthread_t thread;
  pthread_create(&thread, NULL, call_generated, code);

  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  for (char name[256]; puts("ready"), fflush(stdout), fgets(name, sizeof name, stdin);) {
    FILE* map = fopen(path, "a");
    fprintf(map, "%lx %zx %s", (unsigned long)code, sizeof kLoop, name);
    fclose(map);
  }
}
