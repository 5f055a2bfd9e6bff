# The scripts that read traces or drive gdb, and the programs that they run.

option(LOOP_TEST_PAGE "Test the trace viewer in Chromium and Firefox, if they are installed" ON)

add_executable(inspect_record record.c)
add_dependencies(tests inspect_record)
loop_set_dialect(inspect_record)
target_compile_options(inspect_record PRIVATE -Wno-unused-parameter)
target_link_libraries(inspect_record PRIVATE loop::static)

find_program(LOOP_TEST_PYTHON python3)
list(JOIN LOOP_TEST_EMULATOR " " emulator)
loop_add_test(inspect/json "LOOP_TEST_EMULATOR=${emulator}" "${LOOP_TEST_PYTHON}" -B
    "${CMAKE_CURRENT_SOURCE_DIR}/json_test.py" $<TARGET_FILE:inspect_record>)
if(LOOP_TEST_PAGE)
    foreach(browser chromium firefox)
        loop_add_test(inspect/page:${browser} "LOOP_TEST_EMULATOR=${emulator};LOOP_TEST_BROWSER=${browser}"
            "${LOOP_TEST_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/page_test.py" $<TARGET_FILE:inspect_record>)
        set_tests_properties(inspect/page:${browser} PROPERTIES TIMEOUT 300 PROCESSORS 2)
    endforeach()
endif()

# A sanitizer's shadow memory would make the core file far too large.
if(NOT CMAKE_C_FLAGS MATCHES "sanitize=(address|thread|memory)")
    add_executable(inspect_deadlock deadlock.c)
    add_dependencies(tests inspect_deadlock)
    loop_set_dialect(inspect_deadlock)
    target_compile_options(inspect_deadlock PRIVATE -Wno-unused-parameter -O0 -g2)
    target_link_libraries(inspect_deadlock PRIVATE loop::static)
    loop_add_test(inspect/gdb "LOOP_TEST_EMULATOR=${emulator}" "${LOOP_TEST_PYTHON}" -B
        "${CMAKE_CURRENT_SOURCE_DIR}/gdb_test.py" $<TARGET_FILE:inspect_deadlock>
        "${PROJECT_SOURCE_DIR}/src/inspect/libloop-gdb.py")
endif()
