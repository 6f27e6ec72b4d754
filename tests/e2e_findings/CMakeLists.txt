# Without optimization, so that each function of the source is a frame.
add_executable(troubled troubled.c)
target_compile_options(troubled PRIVATE -O0 -g -U_FORTIFY_SOURCE)
target_link_libraries(troubled PRIVATE Threads::Threads)

add_executable(troubled_stripped troubled.c)
target_link_libraries(troubled_stripped PRIVATE Threads::Threads -static -s)

hotstack_tests(findings e2e)
add_dependencies(findings_test hotstack troubled troubled_stripped)
