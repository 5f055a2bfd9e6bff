# Builds each NAME.c as the program NAME, and kv/*.c as kv. One named *_glib.c is built only where
# GLib is found.

if(NOT CMAKE_CROSSCOMPILING)
    find_package(PkgConfig QUIET)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(GLIB QUIET IMPORTED_TARGET glib-2.0)
    endif()
endif()

loop_glob_sources(sources *.c)
if(NOT GLIB_FOUND)
    list(FILTER sources EXCLUDE REGEX "_glib\\.c$")
endif()

add_custom_target(examples)

# Adds the target example_NAME for a source file, linked with libloop and any libraries that follow.
function(loop_add_example source)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(example_${name} "${source}")
    add_dependencies(examples example_${name})
    loop_set_dialect(example_${name})
    set_target_properties(example_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
    target_link_libraries(example_${name} PRIVATE loop::loop ${ARGN})
endfunction()

foreach(source ${sources})
    if(source MATCHES "_glib\\.c$")
        loop_add_example("${source}" PkgConfig::GLIB)
    else()
        loop_add_example("${source}")
    endif()
endforeach()

loop_glob_sources(kv_sources kv/*.c)
loop_add_example(kv/kv.c)
target_sources(example_kv PRIVATE ${kv_sources})

set(LOOP_BUILD_CLIENTS ON CACHE STRING
    "Build examples/clients: OFF, ON for those whose libraries are found, or REQUIRED for all")
if(LOOP_BUILD_CLIENTS AND NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(clients)
endif()
