find_package(GTest REQUIRED)
include(GoogleTest)

# hotstack_tests(NAME LABEL [LINKS target...])
# Builds the current folder's sources into the test program NAME_test.
function(hotstack_tests name label)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE test_support ${ARG_LINKS})
  # Tests spend their time waiting, so optimizing them would only slow the build.
  target_compile_options(${name}_test PRIVATE -O0)
  add_dependencies(${label}_tests ${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES PROPERTIES LABELS ${label} TIMEOUT 180)
endfunction()

add_custom_target(unit_tests)
add_custom_target(e2e_tests)

# The tests of one folder of lib/.
function(hotstack_unit_tests folder)
  hotstack_tests(${folder} unit LINKS hotstack_${folder} ${ARGN})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  get_filename_component(folder "${folder}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
