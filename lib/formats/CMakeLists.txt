hotstack_library(formats USES os profile)
