hotstack_library(analyze USES os profile runtimes)
