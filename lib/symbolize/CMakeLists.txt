find_library(IBERTY_LIBRARY iberty REQUIRED)
hotstack_library(symbolize USES os elf profile LINKS ${IBERTY_LIBRARY})
