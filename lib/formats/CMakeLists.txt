hotstack_library(formats USES analyze os profile)
