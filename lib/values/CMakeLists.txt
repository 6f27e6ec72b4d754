hotstack_library(values USES arch elf profile)
