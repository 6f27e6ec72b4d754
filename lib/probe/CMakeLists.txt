hotstack_library(probe USES arch capture elf modules os profile symbolize target walk LINKS Threads::Threads)
