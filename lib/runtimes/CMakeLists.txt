hotstack_library(runtimes USES capture elf os profile symbolize unwind)
