cmake_minimum_required(VERSION 3.18)
project(hotstack VERSION 0.1.0 LANGUAGES C CXX)

option(HOTSTACK_TESTS "Build the tests and the benchmark's programs" OFF)
option(HOTSTACK_WERROR "Treat warnings as errors" OFF)
set(HOTSTACK_SANITIZE "" CACHE STRING "The value for -fsanitize=, if any")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/folders.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

file(GLOB folders CONFIGURE_DEPENDS lib/*/CMakeLists.txt cmd/*/CMakeLists.txt)
foreach(folder IN LISTS folders)
  get_filename_component(folder "${folder}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
add_subdirectory(packaging)

if(HOTSTACK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
