hotstack_library(heap USES analyze arch capture corefile elf formats modules os profile record symbolize target unwind)
