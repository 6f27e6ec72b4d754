hotstack_target(picky picky.c)

# Twenty watches at once would starve the other tests.
hotstack_tests(postmortem e2e ALONE OneWatchForEachRank)
