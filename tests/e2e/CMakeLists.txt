# A thread that shares its CPU waits most where the kernel preempts it, which shifts the true
# shares; and a crowd would starve the other tests.
hotstack_tests(e2e e2e LINKS util ALONE "^Accuracy|KnownSplit|CrowdedMachine|^OwnCpu")
add_dependencies(e2e_test stuck-demo)

add_test(NAME Soak.OfEnds COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/soak_ends.py"
  --build "${PROJECT_BINARY_DIR}" --kills 60 --signals 60000)
set_tests_properties(Soak.OfEnds PROPERTIES LABELS e2e TIMEOUT 180)
