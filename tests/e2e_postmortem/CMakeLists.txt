hotstack_target(picky picky.c)

hotstack_tests(postmortem e2e)
