hotstack_library(record USES capture elf os profile runtimes symbolize target unwind LINKS Threads::Threads)
