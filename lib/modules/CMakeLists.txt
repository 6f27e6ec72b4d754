hotstack_library(modules USES arch capture elf os symbolize unwind)
