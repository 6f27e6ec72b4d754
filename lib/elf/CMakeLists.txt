pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)
pkg_check_modules(DECOMPRESSORS REQUIRED IMPORTED_TARGET libdeflate libzstd liblzma)
hotstack_library(elf USES os LINKS PkgConfig::ELFUTILS PkgConfig::DECOMPRESSORS)
