hotstack_tests(e2e_harm e2e ALONE "Shares|Signals|MadeRealTime|WriterOfFiles")

foreach(name confined cuttable forked touchy)
  hotstack_target(${name} ${name}.c FLAGS -Wno-infinite-recursion LINKS util)
endforeach()
hotstack_target(touchy_tracer touchy.c FLAGS -DUSES_PTRACE)
add_library(tracer_library SHARED tracer_library.c)
set_target_properties(tracer_library PROPERTIES UNITY_BUILD OFF)
hotstack_target(touchy_by_library touchy.c FLAGS -DUSES_PTRACE -Dptrace=trace_in_library
  LINKS tracer_library)
hotstack_target(checked_for_leaks checked_for_leaks.c FLAGS -fsanitize=address)

add_test(NAME Soak.OfSamples COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/soak_samples.py"
  --build "${PROJECT_BINARY_DIR}" --samples 5000 --rate 1000 --rights all neither)
set_tests_properties(Soak.OfSamples PROPERTIES LABELS e2e TIMEOUT 180 RUN_SERIAL ON
  SKIP_RETURN_CODE 77)
