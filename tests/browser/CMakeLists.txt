# The pages and pictures in headless browsers, and the speedscope format in speedscope.
foreach(browser Chromium Firefox)
  string(TOLOWER ${browser} kind)
  add_test(NAME Browser.${browser}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "$<TARGET_FILE:hotstack>" ${kind})
  # Either may have to install the npm packages.
  set_tests_properties(Browser.${browser} PROPERTIES
    LABELS e2e TIMEOUT 300 SKIP_RETURN_CODE 77 RESOURCE_LOCK browser COST 60)
endforeach()
