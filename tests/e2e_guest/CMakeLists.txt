hotstack_target(tenant tenant.c FLAGS -g)
hotstack_tests(e2e_guest e2e LINKS util)
