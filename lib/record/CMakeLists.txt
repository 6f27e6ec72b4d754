hotstack_library(record USES arch capture facts os profile symbolize target walk LINKS Threads::Threads)
