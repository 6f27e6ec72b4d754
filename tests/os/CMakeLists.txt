hotstack_unit_tests(os)
