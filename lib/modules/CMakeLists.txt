hotstack_library(modules USES capture elf os symbolize unwind)
