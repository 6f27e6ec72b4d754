find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

hotstack_library(formats USES analyze os profile runtimes
  LINKS ZLIB::ZLIB PkgConfig::PCRE2 PkgConfig::UTF8PROC)
target_include_directories(hotstack_formats SYSTEM PRIVATE
  "${RAPIDJSON_INCLUDE_DIR}" "${PROTOZERO_INCLUDE_DIR}")

# Each file of web/ becomes the constant that web/assets.h declares: page.css is kPageCss.
file(GLOB assets CONFIGURE_DEPENDS web/*.css web/*.html web/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(definitions "")
foreach(asset IN LISTS assets)
  string(REGEX MATCH "/([a-z])([a-z]*)\\.([a-z])([a-z]*)$" name "${asset}")
  string(TOUPPER "${CMAKE_MATCH_1}" first)
  string(TOUPPER "${CMAKE_MATCH_3}" second)
  set(name "k${first}${CMAKE_MATCH_2}${second}${CMAKE_MATCH_4}")
  file(READ "${asset}" text)
  string(APPEND definitions
    "const std::string_view hotstack::web::${name} = R\"asset(${text})asset\";\n")
endforeach()
configure_file(web/assets.cc.in assets.cc @ONLY)
target_sources(hotstack_formats PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/assets.cc")
