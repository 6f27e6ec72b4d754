# Without optimization, so that each function of the source is a frame.
foreach(scenes troubled tangled)
  add_executable(${scenes} ${scenes}.c)
  target_compile_options(${scenes} PRIVATE -O0 -g -U_FORTIFY_SOURCE)
  target_link_libraries(${scenes} PRIVATE Threads::Threads)
endforeach()

add_executable(astray programs/astray.cc)
target_compile_options(astray PRIVATE -O0 -g)
target_link_libraries(astray PRIVATE Threads::Threads)

add_executable(troubled_stripped troubled.c)
target_link_libraries(troubled_stripped PRIVATE Threads::Threads -static -s)

hotstack_tests(findings e2e)
add_dependencies(findings_test astray hotstack tangled troubled troubled_stripped)
