hotstack_target(heaps heaps.c FLAGS -g)
hotstack_target(heaps_static heaps.c FLAGS -fPIE -static-pie -s)
hotstack_target(heap_of_objects programs/typed.cc FLAGS -s)

hotstack_tests(e2e_heap e2e)
target_compile_definitions(e2e_heap_test PRIVATE
  "HEAPS_SOURCE=\"${CMAKE_CURRENT_SOURCE_DIR}/heaps.c\"")
