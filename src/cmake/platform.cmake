# Decides what the target system gets: its backends, its source files and its compiler settings.

# The tests have a kevent for Linux. Over it the library is made of the files that a BSD gets.
option(LOOP_SIMULATE_KQUEUE "Build over the tests' simulated kqueue (Linux; not installable)" OFF)
mark_as_advanced(LOOP_SIMULATE_KQUEUE)

if(LOOP_SIMULATE_KQUEUE OR APPLE OR CMAKE_SYSTEM_NAME MATCHES "BSD|DragonFly")
    set(loop_backends kqueue poll)
    set(loop_backend_macro LOOP_HAVE_KQUEUE)
    set(loop_foreign_files "(/epoll|_linux)\\.c$")
elseif(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
    set(loop_backends epoll poll)
    set(loop_backend_macro LOOP_HAVE_EPOLL)
    set(loop_foreign_files "(/kqueue|_bsd|_posix)\\.c$")
else()
    set(loop_backends poll)
    set(loop_backend_macro "")
    set(loop_foreign_files "(/epoll|/kqueue|_linux|_bsd)\\.c$")
endif()

# The BSDs show everything unless a feature macro narrows it.
if(APPLE)
    set(loop_feature_macros _DARWIN_C_SOURCE __APPLE_USE_RFC_3542)
elseif(CMAKE_SYSTEM_NAME MATCHES "BSD|DragonFly")
    set(loop_feature_macros "")
else()
    set(loop_feature_macros _GNU_SOURCE)
    if(CMAKE_SIZEOF_VOID_P EQUAL 4)
        list(APPEND loop_feature_macros _FILE_OFFSET_BITS=64)
        # No public type holds a time_t, so only the library and its tests need this. The examples
        # must match the libraries that they use.
        set(loop_time_macro _TIME_BITS=64)
    endif()
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Sets `result` to the files that match the patterns, less those named for another platform.
function(loop_glob_sources result)
    file(GLOB files CONFIGURE_DEPENDS ${ARGN})
    list(FILTER files EXCLUDE REGEX "${loop_foreign_files}")
    set(${result} ${files} PARENT_SCOPE)
endfunction()

# Gives one of the project's own targets its dialect and warnings. None of it reaches a dependent.
function(loop_set_dialect target)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
    target_compile_definitions(${target} PRIVATE ${loop_feature_macros})
    if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
        target_compile_options(${target} PRIVATE
            -Wall -Wextra -Wpedantic -Wconversion -Wshadow
            $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>
            $<$<BOOL:${LOOP_WERROR}>:-Werror>)
    endif()
endfunction()
