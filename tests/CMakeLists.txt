find_package(GTest REQUIRED)
include(GoogleTest)

# hotstack_tests(NAME LABEL [LINKS target...] [ALONE regex])
# Builds the current folder's sources into the test program NAME_test. No other test runs beside
# those that match ALONE.
function(hotstack_tests name label)
  cmake_parse_arguments(ARG "" "ALONE" "LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
  hotstack_keep_for_machine(sources)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE test_support ${ARG_LINKS})
  # Tests spend their time waiting, so optimizing them would only slow the build.
  target_compile_options(${name}_test PRIVATE -O0)
  target_precompile_headers(${name}_test REUSE_FROM test_support)
  add_dependencies(${label}_tests ${name}_test)
  if(label STREQUAL e2e)
    add_dependencies(${name}_test hotstack targets)
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES LABELS ${label} TIMEOUT 180)
  if(ARG_ALONE)
    configure_file("${PROJECT_SOURCE_DIR}/tests/alone.cmake.in" alone.cmake @ONLY)
    set_property(DIRECTORY APPEND
      PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/alone.cmake")
  endif()
endfunction()

add_custom_target(unit_tests)
add_custom_target(e2e_tests)
add_custom_target(targets)

# hotstack_target(NAME SOURCE [FLAGS flag...] [LINKS library...])
# Builds a program to be profiled, as targets/NAME. FLAGS go to the compiler and to the linker.
function(hotstack_target name source)
  cmake_parse_arguments(ARG "" "" "FLAGS;LINKS" ${ARGN})
  add_executable(target_${name} ${source})
  set_target_properties(target_${name} PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD OFF
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/targets")
  target_include_directories(target_${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_compile_definitions(target_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(target_${name} PRIVATE -O2 -Wall -Wextra -Wno-unused-result ${ARG_FLAGS})
  target_link_options(target_${name} PRIVATE ${ARG_FLAGS})
  target_link_libraries(target_${name} PRIVATE Threads::Threads ${ARG_LINKS})
  add_dependencies(targets target_${name})
endfunction()

# The tests of one folder of lib/.
function(hotstack_unit_tests folder)
  hotstack_tests(${folder} unit LINKS hotstack_${folder} ${ARGN})
endfunction()

# First, since the others use its precompiled headers.
add_subdirectory(support)
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER folders EXCLUDE REGEX "/support/CMakeLists.txt$")
foreach(folder IN LISTS folders)
  get_filename_component(folder "${folder}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
