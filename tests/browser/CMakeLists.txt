# The pages and pictures in headless Chromium, and the speedscope format in speedscope.
add_test(NAME Browser COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "$<TARGET_FILE:hotstack>")
set_tests_properties(Browser PROPERTIES LABELS e2e TIMEOUT 300 SKIP_RETURN_CODE 77)
