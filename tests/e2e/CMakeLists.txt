hotstack_tests(e2e e2e LINKS util)
add_dependencies(e2e_test stuck-demo)

add_test(NAME Soak.ShortRun COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/soak.py"
  --build "${PROJECT_BINARY_DIR}" --kills 60 --signals 60000)
set_tests_properties(Soak.ShortRun PROPERTIES LABELS e2e TIMEOUT 180)

set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_SOURCE_DIR}/serial.cmake")
