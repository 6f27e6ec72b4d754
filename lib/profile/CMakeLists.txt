pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
hotstack_library(profile USES os LINKS PkgConfig::PCRE2)
