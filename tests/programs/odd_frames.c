// Sleeps under frames that are easy to get wrong. Built with frame pointers.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void (*volatile nothing)(void);

static void handler(int signal) {
  (void)signal;
  write(STDOUT_FILENO, "ready\n", 6);
  for (;;) pause();
}

__attribute__((noinline)) void calls_null(void) {
  nothing();
  __asm__ volatile("");
}

#ifdef __x86_64__
// The room for its locals includes padding for an argument, and both are popped after the call.
void padded(void);
__asm__(
    ".text\n.globl padded\n.type padded, @function\npadded:\n"
    ".cfi_startproc\n"
    "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset 6, -16\n"
    "mov %rsp, %rbp\n.cfi_def_cfa_register 6\n"
    "push %rbx\n.cfi_offset 3, -24\n"
    "sub $0x190, %rsp\n"
    "push $0\ncall getpid@PLT\npop %rax\npop %rdx\n"
    "1: call pause@PLT\njmp 1b\n"
    ".cfi_endproc\n.size padded, . - padded\n");
#else
// Its frame record is not at the bottom of its frame, and its table counts from the frame pointer.
void padded(void);
__asm__(
    ".text\n.globl padded\n.type padded, %function\npadded:\n"
    ".cfi_startproc\n"
    "stp x29, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 29, -16\n.cfi_offset 30, -8\n"
    "mov x29, sp\n.cfi_def_cfa_register 29\n"
    "sub sp, sp, #0x190\n"
    "1: bl pause\nb 1b\n"
    ".cfi_endproc\n.size padded, . - padded\n");
#endif

static void* run(void* unused) {
  padded();
  __asm__ volatile("");
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, run, NULL);
  signal(SIGSEGV, handler);
  calls_null();
  return 0;
}
