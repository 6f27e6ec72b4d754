hotstack_library(arch SOURCES *.cc ${CMAKE_SYSTEM_PROCESSOR}/*.cc)

# The names of the system calls, from the headers that we are built with.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -E -dM -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" calls "${macros}")
list(TRANSFORM calls REPLACE "__NR_(.+) (.+)" "{\\2, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${calls}\n")
target_include_directories(hotstack_arch PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
