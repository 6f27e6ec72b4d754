hotstack_unit_tests(record)
