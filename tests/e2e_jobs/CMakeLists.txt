hotstack_target(crowd ../targets/crowd.c)
# A thousand processes that start at once would starve the other tests.
hotstack_tests(jobs e2e LINKS hotstack_hosts ALONE EveryRankIsInTheTree)
target_compile_definitions(jobs_test PRIVATE "CLUSTER_SCRIPT=\"${CMAKE_CURRENT_SOURCE_DIR}/cluster\"")
