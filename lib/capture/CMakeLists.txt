hotstack_library(capture USES os profile)
