hotstack_library(corefile USES capture elf os profile record runtimes)
