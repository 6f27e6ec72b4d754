hotstack_library(capture USES arch os profile)
