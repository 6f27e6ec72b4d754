// As a crash reporter's library would, this calls ptrace for a program that does not itself.
#include <sys/ptrace.h>
#include <sys/types.h>

long trace_in_library(int request, pid_t tid, void* address, void* data) {
  return ptrace(request, tid, address, data);
}
