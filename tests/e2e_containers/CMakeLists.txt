hotstack_tests(containers e2e)

# The static binary, for the tests that run it inside a container.
add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/packaging/hotstack"
  COMMAND "${PROJECT_SOURCE_DIR}/packaging/relink" -s
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}/packaging"
  DEPENDS package_parts hotstack "${PROJECT_SOURCE_DIR}/packaging/relink")
add_custom_target(static_binary DEPENDS "${PROJECT_BINARY_DIR}/packaging/hotstack")
add_dependencies(containers_test static_binary)
