hotstack_target(probed programs/probed.cc FLAGS -g)
hotstack_tests(e2e_probe e2e)
target_compile_definitions(e2e_probe_test PRIVATE
  "PROBED_SOURCES=\"${CMAKE_CURRENT_SOURCE_DIR}/programs\"")
