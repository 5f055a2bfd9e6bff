# Builds the simulated kevent. As a shared library it can stand in front of libc's close, and its
# own system calls escape the tests that wrap them.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "_test\\.c$")

add_library(simulated_kevent SHARED ${sources})
loop_set_dialect(simulated_kevent)
target_include_directories(simulated_kevent PUBLIC include)
# What libc's headers have on macOS. The flag is a bit that Linux's send does not use.
target_compile_definitions(simulated_kevent PUBLIC
    LOOP_SIMULATED_KQUEUE F_SETNOSIGPIPE=73 F_GETNOSIGPIPE=74 MSG_NBIO=0x1000000)
target_link_libraries(simulated_kevent PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
