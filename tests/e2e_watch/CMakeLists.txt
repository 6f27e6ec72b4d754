hotstack_target(mishap ../targets/mishap.c FLAGS -g)
hotstack_tests(e2e_watch e2e LINKS hotstack_formats)
