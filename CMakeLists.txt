# Builds libloop. As part of another project it adds the library and nothing else.
cmake_minimum_required(VERSION 3.16...3.25)

include(src/cmake/version.cmake)
project(loop
    VERSION ${loop_header_version}
    DESCRIPTION "An embeddable event loop with tasks, timers, futures and streams"
    LANGUAGES C)

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" loop_is_top_level)

option(LOOP_BUILD_EXAMPLES "Build the examples" ${loop_is_top_level})
option(LOOP_BUILD_SHARED "Build the shared library beside the static one" ${loop_is_top_level})
option(LOOP_BUILD_REFERENCE "Generate the reference, if Doxygen is installed" ${loop_is_top_level})
option(LOOP_INSTALL "Add the rules for installing" ${loop_is_top_level})
option(LOOP_UCONTEXT "Switch coroutine stacks with ucontext instead of assembly" OFF)
option(LOOP_CHECK_INVARIANTS "Assert the library's invariants, as a Debug build always does" OFF)
option(LOOP_WERROR "Treat compiler warnings as errors" OFF)

if(loop_is_top_level)
    option(BUILD_TESTING "Add the tests, if cmocka is installed" ON)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
    endif()
endif()

include(GNUInstallDirs)
include(src/cmake/platform.cmake)
include(src/cmake/library.cmake)

if(LOOP_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()

if(loop_is_top_level AND BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()

if(LOOP_BUILD_REFERENCE)
    include(src/cmake/reference.cmake)
endif()

if(LOOP_INSTALL)
    include(src/cmake/install.cmake)
endif()
