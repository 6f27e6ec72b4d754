hotstack_library(corefile USES arch elf facts os profile record runtimes walk)
