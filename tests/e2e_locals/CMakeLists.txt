hotstack_tests(e2e_locals e2e)
