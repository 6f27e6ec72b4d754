hotstack_library(runtimes USES arch capture elf os profile symbolize unwind values)
