hotstack_unit_tests(unwind)
