hotstack_unit_tests(target)
