// A 32-bit program that needs no 32-bit libraries: write(1, "ready\n", 6), then pause().
__attribute__((noreturn)) void enter(void) {
  long number = 4;
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(1), "c"("ready\n"), "d"(6) : "memory");
  for (;;) {
    number = 29;
    __asm__ volatile("int $0x80" : "+a"(number));
  }
}
