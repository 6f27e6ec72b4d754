file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(test_support PRIVATE -O0)
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <chrono> <filesystem> <random> <regex>)
target_compile_definitions(test_support PUBLIC
  "HOTSTACK_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"" "HOTSTACK_BUILD_DIR=\"${PROJECT_BINARY_DIR}\""
  "HOTSTACK_MACHINE=\"${CMAKE_SYSTEM_PROCESSOR}\"")
target_link_libraries(test_support
  PUBLIC hotstack_os hotstack_profile GTest::gmock GTest::gtest GTest::gtest_main)
