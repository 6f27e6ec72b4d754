hotstack_target(calls_back.so ../programs/calls_back.c FLAGS -g -shared -fPIC)
hotstack_tests(e2e_runtimes e2e LINKS hotstack_formats ALONE "OneThatHops|CollectedAgainAndAgain|SharesTheGvl")

# Compiled here, since javac would take longer than the tests.
find_package(Java 17 QUIET COMPONENTS Development)
if(Java_FOUND)
  file(GLOB java_sources CONFIGURE_DEPENDS ../programs/*.java)
  set(classes "${PROJECT_BINARY_DIR}/targets/java")
  add_custom_command(OUTPUT "${classes}/Parked.class" DEPENDS ${java_sources} VERBATIM
    COMMAND "${Java_JAVAC_EXECUTABLE}" --release 8 -Xlint:-options -d "${classes}" ${java_sources})
  hotstack_target(java_mutex.so ../programs/java_mutex.c FLAGS -g -shared -fPIC)
  add_custom_target(java_classes DEPENDS "${classes}/Parked.class")
  add_dependencies(targets java_classes)
endif()
