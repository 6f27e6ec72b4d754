hotstack_library(hosts USES analyze formats os profile)
