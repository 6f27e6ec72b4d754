hotstack_library(target USES facts os profile)
