hotstack_library(probe USES arch capture elf modules os profile symbolize target values walk LINKS Threads::Threads)
