hotstack_tests(e2e_formats e2e)
