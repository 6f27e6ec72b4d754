hotstack_library(corefile USES arch elf os profile record runtimes walk)
