hotstack_tests(e2e_formats e2e)
foreach(name load split)
  hotstack_target(${name}_lines ../targets/${name}.c FLAGS -g)
endforeach()
