hotstack_library(target USES os profile)
