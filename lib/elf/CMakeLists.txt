pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)
hotstack_library(elf USES os LINKS PkgConfig::ELFUTILS)
