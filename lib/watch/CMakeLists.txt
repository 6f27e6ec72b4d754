hotstack_library(watch USES analyze capture formats heap os profile record target)
