hotstack_library(unwind USES arch capture elf profile)
