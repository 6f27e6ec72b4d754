add_executable(stuck-demo main.cc)
set_target_properties(stuck-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_options(stuck-demo PRIVATE -g)
target_link_libraries(stuck-demo PRIVATE hotstack_settings Threads::Threads)
