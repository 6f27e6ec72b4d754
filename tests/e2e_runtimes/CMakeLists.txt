hotstack_tests(e2e_runtimes e2e LINKS hotstack_formats)
