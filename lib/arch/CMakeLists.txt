hotstack_library(arch)

# The names of the system calls, from the headers that we are built with.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -E -dM -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "#define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(SORT calls)
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${calls}\n")
target_include_directories(hotstack_arch PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
