foreach(name alternate big_reads event_loop family kernel_spin lifecycle load many_mappings self_check
    look_alike odd_threads split stalled_close stalled_stack vfork_parent)
  hotstack_target(${name} ${name}.c)
endforeach()
hotstack_target(floor "${PROJECT_SOURCE_DIR}/scripts/benchmarks/floor.c")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  hotstack_target(i386 i386.c FLAGS -m32 -static -nostdlib -fno-pie -no-pie -eenter)
else()
  hotstack_target(shapes_signed shapes.c FLAGS -mbranch-protection=standard)
endif()

hotstack_target(shapes shapes.c FLAGS -fomit-frame-pointer -fpie -pie)
hotstack_target(shapes_unoptimized shapes.c FLAGS -O0)
hotstack_target(shapes_frame_pointers shapes.c FLAGS -fno-omit-frame-pointer)
hotstack_target(shapes_fixed shapes.c FLAGS -fno-pie -no-pie)
hotstack_target(shapes_static shapes.c FLAGS -static)
hotstack_target(shapes_lld shapes.c FLAGS -fuse-ld=lld)
# A cross compiler does not look there by itself.
target_link_options(target_shapes_lld PRIVATE $<$<BOOL:${CMAKE_CROSSCOMPILING}>:-B/usr/bin>)

hotstack_target(leaves leaves.c FLAGS -g)
hotstack_target(leaves_static leaves.c FLAGS -g -static)

hotstack_target(plugin_host plugin_host.c LINKS ${CMAKE_DL_LIBS})
foreach(letter a b)
  hotstack_target(plugin_${letter}.so plugin.c FLAGS -shared -fPIC -DWORK=work_${letter})
endforeach()

hotstack_target(becomes becomes.c FLAGS -fno-pie -no-pie -DWORK=first_program)
hotstack_target(becomes_other becomes.c FLAGS -fno-pie -no-pie -DWORK=other_program)
