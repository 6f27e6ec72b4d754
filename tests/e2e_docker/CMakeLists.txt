hotstack_target(lodger lodger.c FLAGS -static)

add_test(NAME Docker.InAnEmulatedMachine
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/boot" "${PROJECT_BINARY_DIR}")
set_tests_properties(Docker.InAnEmulatedMachine PROPERTIES LABELS e2e TIMEOUT 1800 RUN_SERIAL ON
  SKIP_RETURN_CODE 77)
