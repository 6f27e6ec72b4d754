find_library(IBERTY_LIBRARY iberty REQUIRED)
hotstack_library(symbolize USES arch elf os profile LINKS ${IBERTY_LIBRARY})
