# scripts/fuzz builds this, with clang. The unit tests run the same code on seeded mutations.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_readers readers.cc)
  target_link_libraries(fuzz_readers PRIVATE hotstack_formats)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()
