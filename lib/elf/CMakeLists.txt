pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw>=0.186 libelf)
pkg_check_modules(DECOMPRESSORS REQUIRED IMPORTED_TARGET libdeflate libzstd liblzma)
hotstack_library(elf USES arch os LINKS PkgConfig::ELFUTILS PkgConfig::DECOMPRESSORS)
