hotstack_library(walk USES capture elf modules os profile runtimes symbolize unwind)
