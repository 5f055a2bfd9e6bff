# The scripts that read traces, and the program that records those for them.

option(LOOP_TEST_PAGE "Test the trace viewer in Chromium, if that is installed" ON)

add_executable(inspect_record record.c)
add_dependencies(tests inspect_record)
loop_set_dialect(inspect_record)
target_compile_options(inspect_record PRIVATE -Wno-unused-parameter)
target_link_libraries(inspect_record PRIVATE loop::static)

find_program(LOOP_TEST_PYTHON python3)
list(JOIN LOOP_TEST_EMULATOR " " emulator)
set(scripts json)
if(LOOP_TEST_PAGE)
    list(APPEND scripts page)
endif()
foreach(name ${scripts})
    loop_add_test(inspect/${name} "LOOP_TEST_EMULATOR=${emulator}" "${LOOP_TEST_PYTHON}" -B
        "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py" $<TARGET_FILE:inspect_record>)
endforeach()
