# Finds the tests by their names and registers them with CTest.
#
#   DIR/NAME_test.c            one cmocka program, the target DIR_NAME_test, run on each backend
#   examples/NAME_test.{sh,py} a script that is given the directory of the built examples
#
# A line `/* wrap: write poll */` in a test has the linker send those calls to its __wrap_ functions.

set(LOOP_TEST_BACKENDS "${loop_backends}" CACHE STRING "The backends on which each test runs")
set(LOOP_TEST_EMULATOR "${CMAKE_CROSSCOMPILING_EMULATOR}"
    CACHE STRING "A command, as a list, that goes before each test and example")

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    message(STATUS "The tests are left out: they need cmocka, which tests/run installs")
    return()
endif()

# Registers a test, which skips itself by exiting with 77.
function(loop_add_test name environment)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

# Sets `result` to the linker options that the test's `wrap:` lines ask for.
function(loop_read_wraps result source)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(STRINGS "${source}" lines REGEX "^/\\* wrap: .* \\*/$")
    list(TRANSFORM lines REPLACE "^/\\* wrap:" "")
    string(REGEX MATCHALL "[A-Za-z0-9_]+" symbols "${lines}")
    list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
    set(${result} ${symbols} PARENT_SCOPE)
endfunction()

# The target `tests` builds all that CTest runs.
add_custom_target(tests)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE . "${PROJECT_SOURCE_DIR}/src")
target_include_directories(test_settings SYSTEM INTERFACE "${CMOCKA_INCLUDE_DIR}")
target_compile_definitions(test_settings INTERFACE ${loop_build_macros})
target_link_libraries(test_settings INTERFACE loop::static "${CMOCKA_LIBRARY}")
# Optimising the tests' own code would only slow the build, and cmocka fixes their parameters.
target_compile_options(test_settings INTERFACE -O0 -Wno-unused-parameter)

loop_glob_sources(support_sources support/*.c)
set(support test_settings)
if(support_sources)
    add_library(test_support STATIC ${support_sources})
    loop_set_dialect(test_support)
    target_link_libraries(test_support PUBLIC test_settings)
    set(support test_support)
endif()

file(GLOB programs CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.c)
if(NOT LOOP_SIMULATE_KQUEUE)
    list(FILTER programs EXCLUDE REGEX "^kevent/")
endif()

foreach(source ${programs})
    string(REGEX REPLACE "_test\\.c$" "" name "${source}")
    string(REPLACE "/" "_" target "${name}_test")
    loop_read_wraps(wraps "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
    # Apple's linker has no --wrap.
    if("${name}.c" MATCHES "${loop_foreign_files}" OR (wraps AND APPLE))
        continue()
    endif()

    add_executable(${target} "${source}")
    add_dependencies(tests ${target})
    loop_set_dialect(${target})
    target_link_libraries(${target} PRIVATE ${support})
    target_link_options(${target} PRIVATE ${wraps})
    foreach(backend ${LOOP_TEST_BACKENDS})
        loop_add_test(${name}:${backend} LOOP_TEST_BACKEND=${backend}
            ${LOOP_TEST_EMULATOR} $<TARGET_FILE:${target}>)
    endforeach()
endforeach()

add_subdirectory(inspect)

# The soak takes too long for CTest, so it is built only by name.
add_executable(soak EXCLUDE_FROM_ALL soak/soak.c soak/echo.c soak/clients.c)
loop_set_dialect(soak)
target_link_libraries(soak PRIVATE ${support})

# budgets/check runs this under callgrind. Unlike a test, it is optimised.
add_executable(budgets EXCLUDE_FROM_ALL
    budgets/meter.c budgets/core.c budgets/async.c budgets/streams.c budgets/files.c)
loop_set_dialect(budgets)
loop_read_wraps(wraps "${CMAKE_CURRENT_SOURCE_DIR}/budgets/meter.c")
target_link_libraries(budgets PRIVATE loop::static)
target_link_options(budgets PRIVATE ${wraps})

if(LOOP_BUILD_EXAMPLES)
    add_dependencies(tests examples)
    find_program(LOOP_TEST_PYTHON python3)
    list(JOIN LOOP_TEST_EMULATOR " " emulator)
    file(GLOB scripts CONFIGURE_DEPENDS examples/*_test.sh examples/*_test.py)
    foreach(script ${scripts})
        string(REGEX REPLACE "^.*/(.*)_test\\.[a-z]+$" "examples/\\1" name "${script}")
        set(interpreter sh)
        if(script MATCHES "\\.py$")
            set(interpreter "${LOOP_TEST_PYTHON}" -B)
        endif()
        loop_add_test(${name} "LOOP_TEST_EMULATOR=${emulator}"
            ${interpreter} "${script}" "${PROJECT_BINARY_DIR}/examples")
    endforeach()
    add_subdirectory(clients)
endif()
