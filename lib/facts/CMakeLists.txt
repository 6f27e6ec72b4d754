hotstack_library(facts USES arch capture elf os profile runtimes)
