hotstack_library(record USES arch capture facts os profile runtimes symbolize target walk LINKS Threads::Threads)
