include(GNUInstallDirs)

# The manual, the completions and the notices.
set(made "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(OUTPUT hotstack.1 hotstack.bash _hotstack
  COMMAND hotstack reference --man > hotstack.1
  COMMAND hotstack reference --bash > hotstack.bash
  COMMAND hotstack reference --zsh > _hotstack
  DEPENDS hotstack)
add_custom_command(OUTPUT NOTICES.txt
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/notices" ${CMAKE_SYSROOT} > NOTICES.txt
  DEPENDS notices dependencies.txt)
add_custom_target(manuals ALL DEPENDS hotstack.1 hotstack.bash _hotstack NOTICES.txt)

install(FILES "${made}/hotstack.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${made}/hotstack.bash" RENAME hotstack
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${made}/_hotstack" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
install(FILES "${made}/NOTICES.txt" "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(PROGRAMS "$<TARGET_FILE:hotstack>" DESTINATION "${CMAKE_INSTALL_BINDIR}")

# hotstack.o is the ordinary binary's own code as one object file, from which `relink` makes the
# static binary with no second compilation.
add_library(missing_parts OBJECT EXCLUDE_FROM_ALL fmt_library.cc search_trees.c)
target_link_libraries(missing_parts PRIVATE fmt::fmt)
get_target_property(libraries hotstack LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^hotstack_")
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
add_custom_command(OUTPUT hotstack.o
  COMMAND "${CMAKE_LINKER}" -r -o hotstack.o "$<TARGET_OBJECTS:hotstack>"
    "$<TARGET_OBJECTS:missing_parts>" --start-group ${archives} --end-group
  DEPENDS hotstack missing_parts "$<TARGET_OBJECTS:missing_parts>"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(package_parts DEPENDS hotstack.o)
add_dependencies(package_parts manuals)
