hotstack_library(record USES arch capture facts os probe profile runtimes symbolize target walk LINKS Threads::Threads)
