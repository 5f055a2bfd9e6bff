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
        ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 240)
endfunction()

# Sets `result` to the functions that the test's `wrap:` lines name.
function(loop_read_wraps result source)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(STRINGS "${source}" lines REGEX "^/\\* wrap: .* \\*/$")
    list(TRANSFORM lines REPLACE "^/\\* wrap:" "")
    string(REGEX MATCHALL "[A-Za-z0-9_]+" symbols "${lines}")
    set(${result} ${symbols} PARENT_SCOPE)
endfunction()

# With a 64-bit time_t on a 32-bit system, glibc's headers rename these functions.
if(loop_time_macro)
    include(CheckSymbolExists)
    set(CMAKE_REQUIRED_DEFINITIONS -D_FILE_OFFSET_BITS=64 -D${loop_time_macro})
    check_symbol_exists(__USE_TIME_BITS64 features.h LOOP_HAVE_TIME64_NAMES)
    unset(CMAKE_REQUIRED_DEFINITIONS)
endif()

# Wraps these functions in the target. Its wrapper of a function that glibc renames is renamed too.
function(loop_link_wraps target wraps)
    foreach(name ${wraps})
        if(NOT LOOP_HAVE_TIME64_NAMES)
            set(renamed ${name})
        elseif(name MATCHES "^([fl]?stat|fstatat)(64)?$")
            set(renamed __${CMAKE_MATCH_1}64_time64)
        elseif(name MATCHES "^(fcntl|ioctl|prctl)(64)?$")
            set(renamed __${CMAKE_MATCH_1}_time64)
        elseif(name MATCHES "^(clock_gettime|nanosleep|ppoll|(send|recv)m?msg|[gs]etsockopt|utimensat|futimens|timerfd_settime|sigtimedwait)$")
            set(renamed __${name}64)
        else()
            set(renamed ${name})
        endif()
        target_link_options(${target} PRIVATE LINKER:--wrap=${renamed})
        if(NOT renamed STREQUAL name)
            target_compile_definitions(${target} PRIVATE
                __wrap_${name}=__wrap_${renamed} __real_${name}=__real_${renamed})
        endif()
    endforeach()
endfunction()

# The target `tests` builds all that CTest runs.
add_custom_target(tests)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE . "${PROJECT_SOURCE_DIR}/src")
target_include_directories(test_settings SYSTEM INTERFACE "${CMOCKA_INCLUDE_DIR}")
target_compile_definitions(test_settings INTERFACE ${loop_build_macros})
target_link_libraries(test_settings INTERFACE loop::static "${CMOCKA_LIBRARY}" m)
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

file(GLOB programs CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
    */*_test.c */*/*_test.c)
list(FILTER programs EXCLUDE REGEX "^bench/.*/")
if(NOT LOOP_SIMULATE_KQUEUE)
    list(FILTER programs EXCLUDE REGEX "^support/kevent/|_simulated_test")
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
    loop_link_wraps(${target} "${wraps}")
    foreach(backend ${LOOP_TEST_BACKENDS})
        loop_add_test(${name}:${backend} LOOP_TEST_BACKEND=${backend}
            ${LOOP_TEST_EMULATOR} $<TARGET_FILE:${target}>)
    endforeach()
endforeach()

target_sources(model_model_test PRIVATE model/model.c model/future_model.c)

# The shims replace much of libc, so only the fault sweep links them.
if(TARGET faults_sweep_test)
    loop_glob_sources(fault_sources support/faults/*.c)
    target_sources(faults_sweep_test PRIVATE ${fault_sources})
endif()

add_subdirectory(inspect)

add_library(plugin MODULE package/plugin.c)
add_executable(plugin_host package/plugin_host.c)
add_dependencies(tests plugin plugin_host)
loop_set_dialect(plugin)
loop_set_dialect(plugin_host)
set_target_properties(plugin_host PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(plugin PRIVATE loop::static)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(LOOP_SIMULATE_KQUEUE)
    target_link_libraries(plugin_host PRIVATE -Wl,--no-as-needed simulated_kevent)
endif()
loop_add_test(package/plugin "" ${LOOP_TEST_EMULATOR} $<TARGET_FILE:plugin_host> $<TARGET_FILE:plugin>)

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
loop_link_wraps(budgets "${wraps}")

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
