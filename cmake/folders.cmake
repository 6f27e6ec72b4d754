# Compiler settings shared by all of the project's own code.
add_library(hotstack_settings INTERFACE)
target_include_directories(hotstack_settings INTERFACE "${PROJECT_SOURCE_DIR}/lib")
target_compile_definitions(hotstack_settings INTERFACE
  _GLIBCXX_ASSERTIONS "HOTSTACK_VERSION=\"${PROJECT_VERSION}\"")
target_compile_options(hotstack_settings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong
  # GCC 12 reports overlapping copies inside std::string's operator+ (GCC bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
  $<$<BOOL:${HOTSTACK_WERROR}>:-Werror>)
if(HOTSTACK_SANITIZE)
  target_compile_options(hotstack_settings INTERFACE
    -fsanitize=${HOTSTACK_SANITIZE} -fno-sanitize-recover=all
    $<$<CXX_COMPILER_ID:Clang>:-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unsanitized.txt>)
  target_link_options(hotstack_settings INTERFACE -fsanitize=${HOTSTACK_SANITIZE})
endif()

# Leaves out the files and folders that are named after other machines.
function(hotstack_keep_for_machine list)
  set(others x86_64 aarch64)
  list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
  list(JOIN others "|" others)
  list(FILTER ${list} EXCLUDE REGEX "(^|/)(${others})(/|\\.cc$|_test\\.cc$)")
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# hotstack_library(NAME [USES folder...] [LINKS library...])
# Makes the current folder's sources the target hotstack_NAME. USES lists the other folders of
# lib/ that it may include; scripts/check-layers holds the includes to that list.
function(hotstack_library name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
  hotstack_keep_for_machine(sources)
  add_library(hotstack_${name} STATIC ${sources})
  list(TRANSFORM ARG_USES PREPEND hotstack_)
  target_link_libraries(hotstack_${name}
    PUBLIC hotstack_settings fmt::fmt ${ARG_USES}
    PRIVATE ${ARG_LINKS})
endfunction()
