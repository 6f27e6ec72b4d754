find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(hotstack ${sources})
set_target_properties(hotstack PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_include_directories(hotstack PRIVATE .)
target_link_libraries(hotstack PRIVATE CLI11::CLI11)

file(GLOB libraries CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/lib/*/CMakeLists.txt")
list(TRANSFORM libraries REPLACE ".*/([^/]+)/CMakeLists.txt" "hotstack_\\1")
target_link_libraries(hotstack PRIVATE ${libraries})
