hotstack_library(record USES capture elf os profile symbolize target unwind LINKS Threads::Threads)
