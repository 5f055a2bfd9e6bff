# Adds the target `amalgamation`, which writes the whole library as loop.c and loop.h.

option(LOOP_AMALGAMATED "Compile the library from its amalgamation, to test that" OFF)
mark_as_advanced(LOOP_AMALGAMATED)

set(loop_amalgamation "${PROJECT_BINARY_DIR}/amalgamation")
file(GLOB_RECURSE loop_amalgamation_inputs CONFIGURE_DEPENDS
    include/*.h include/*.hpp src/*.c src/*.h src/cmake/*.py src/cmake/*.c.in)
add_custom_command(OUTPUT "${loop_amalgamation}/loop.c" "${loop_amalgamation}/loop.h"
    COMMAND python3 -B "${CMAKE_CURRENT_LIST_DIR}/amalgamate.py" "${loop_viewer_source}" "${loop_amalgamation}"
    DEPENDS ${loop_amalgamation_inputs} "${loop_viewer_source}" LICENSE
    VERBATIM)
add_custom_target(amalgamation DEPENDS "${loop_amalgamation}/loop.c")

if(LOOP_AMALGAMATED)
    set(loop_sources "${loop_amalgamation}/loop.c")
    set_property(SOURCE ${loop_sources} PROPERTY COMPILE_OPTIONS -g2) # for the gdb script
endif()
