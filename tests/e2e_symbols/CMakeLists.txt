hotstack_tests(e2e_symbols e2e)
