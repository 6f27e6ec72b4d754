hotstack_library(os LINKS Threads::Threads)
