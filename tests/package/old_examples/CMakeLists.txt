# Builds the examples in RELEASE, a copy of an earlier release, against today's headers and LIBRARY,
# and registers that release's tests of them. It defines what their own CMake files expect.
cmake_minimum_required(VERSION 3.16...3.25)
project(old_examples C)
enable_testing()

get_filename_component(root ../../.. ABSOLUTE)
include("${root}/src/cmake/platform.cmake")

add_library(loop::loop INTERFACE IMPORTED)
target_include_directories(loop::loop INTERFACE "${root}/include")
target_link_libraries(loop::loop INTERFACE "${LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory("${RELEASE}/examples" examples)

function(loop_add_test name environment)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

find_program(LOOP_TEST_PYTHON python3)
file(GLOB scripts "${RELEASE}/tests/examples/*_test.py")
foreach(script ${scripts})
    get_filename_component(name "${script}" NAME_WE)
    loop_add_test(${name} "" "${LOOP_TEST_PYTHON}" -B "${script}" "${PROJECT_BINARY_DIR}/examples")
endforeach()

set(PROJECT_SOURCE_DIR "${RELEASE}")
add_subdirectory("${RELEASE}/tests/clients" clients)
