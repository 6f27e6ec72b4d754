// Python from its shared library, in a program with another name. With LIBRARY defined, it is
// loaded only after a while.
#include <dlfcn.h>
#include <unistd.h>

#ifdef LIBRARY
int main(int count, char** arguments) {
  usleep(50000);
  void* library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  if (library == NULL) return 1;
  return ((int (*)(int, char**))dlsym(library, "Py_BytesMain"))(count, arguments);
}
#else
int Py_BytesMain(int count, char** arguments);

// Using the library's variable makes the loader move it into the program.
extern long PyCode_Type[];

int main(int count, char** arguments) {
  return PyCode_Type[1] == 0 || Py_BytesMain(count, arguments) != 0;
}
#endif
