// Crashes below each kind of frame that is hard to unwind. It has no C library, so it and its core
// are a few pages each, and all ours.
#include <asm/unistd.h>

#define FRAME __attribute__((noipa))

enum { kSigUsr1 = 10, kHasRestorer = 0x04000000 };
volatile long sink;

#ifdef __x86_64__
static inline long call(long number, long a, long b, long c, long d) {
  register long fourth __asm__("r10") = d;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth)
                   : "rcx", "r11", "memory");
  return number;
}

void restorer(void);
__asm__(
    ".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip\n"
    "xor %ebp, %ebp; call main; hlt; .cfi_endproc; .size _start, . - _start\n"
    "nop; .type restorer, @function; restorer: mov $15, %rax; syscall; .size restorer, . - "
    "restorer");
#else
static inline long call(long number, long a, long b, long c, long d) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
}

void restorer(void);
__asm__(
    ".globl _start; .type _start, %function; _start: .cfi_startproc; .cfi_undefined x30\n"
    "mov x29, 0; bl main; brk 0; .cfi_endproc; .size _start, . - _start\n"
    "nop; .type restorer, %function; restorer: mov x8, 139; svc 0; .size restorer, . - restorer");
#endif

static inline __attribute__((always_inline)) void folded_in(void) {
  if (sink == 0) __builtin_trap();  // in folded_in
}

FRAME void leaf(void) {
  folded_in();  // in leaf
  sink = 1;
}

FRAME void handler(void) {
  leaf();  // in handler
  sink = 2;
}

FRAME void interrupted(void) {
  call(__NR_kill, call(__NR_getpid, 0, 0, 0, 0), kSigUsr1, 0, 0);
  sink = 3;
}

FRAME void of_any_size(int size) {
  volatile char* room = __builtin_alloca(size);
  room[0] = 1;
  interrupted();
  sink = room[0];
}

FRAME void recursive(int depth) {
  if (depth > 1) {
    recursive(depth - 1);
  } else {
    of_any_size(200);
  }
  sink = depth;
}

int main(void) {
  const long action[] = {(long)handler, kHasRestorer, (long)restorer, 0};
  call(__NR_rt_sigaction, kSigUsr1, (long)action, 0, sizeof(long));
  // The vdso lies between the program and the stack, and is the kernel's code.
  const long above_program = 1L << 32;
  call(__NR_munmap, above_program, ((long)action & -4096) - (1L << 20) - above_program, 0, 0);
  recursive(3);
  return 0;
}
