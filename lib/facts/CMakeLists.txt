hotstack_library(facts USES arch elf os profile runtimes)
