hotstack_tests(e2e e2e)
add_dependencies(e2e_test stuck-demo)
