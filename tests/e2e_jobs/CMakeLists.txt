hotstack_target(crowd ../targets/crowd.c)
hotstack_tests(jobs e2e LINKS hotstack_hosts)
target_compile_definitions(jobs_test PRIVATE "CLUSTER_SCRIPT=\"${CMAKE_CURRENT_SOURCE_DIR}/cluster\"")
