# CTest reads this once it has found the tests. A thread that shares its CPU waits most where the
# kernel preempts it, which shifts the true shares; and a crowd would starve the other tests.
foreach(test IN LISTS e2e_test_TESTS)
  if(test MATCHES "^Accuracy|KnownSplit|CrowdedMachine")
    set_tests_properties(${test} PROPERTIES RUN_SERIAL ON)
  endif()
endforeach()
