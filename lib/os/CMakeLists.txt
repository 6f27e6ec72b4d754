hotstack_library(os USES arch LINKS Threads::Threads)
