hotstack_tests(containers e2e)

# The static binary, for the tests that run it inside a container.
add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/packaging/hotstack"
  COMMAND "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}"
    "${PROJECT_SOURCE_DIR}/packaging/relink" -s "--sysroot=${CMAKE_SYSROOT}/"
    "-L${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}"
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/packaging"
  DEPENDS package_parts hotstack "${PROJECT_SOURCE_DIR}/packaging/relink")
add_custom_target(static_binary DEPENDS "${PROJECT_BINARY_DIR}/packaging/hotstack")
add_dependencies(containers_test static_binary)
