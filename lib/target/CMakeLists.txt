hotstack_library(target USES elf os profile)
