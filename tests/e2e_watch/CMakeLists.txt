hotstack_target(mishap ../targets/mishap.c FLAGS -g)
# Twelve watches at once would starve the other tests.
hotstack_tests(e2e_watch e2e LINKS hotstack_formats ALONE OfRunsWithHelpers)
target_compile_definitions(e2e_watch_test PRIVATE
  "FAULTS_SOURCE=\"${CMAKE_CURRENT_SOURCE_DIR}/Faults.java\"")
