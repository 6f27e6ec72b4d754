hotstack_library(unwind USES capture elf os profile)
