hotstack_library(walk USES arch capture elf modules os profile runtimes symbolize unwind values)
