hotstack_library(watch USES analyze capture formats os profile record target)
