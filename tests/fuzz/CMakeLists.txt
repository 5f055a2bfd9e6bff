# Builds each NAME_fuzz.c as a libFuzzer program, under ASan and UBSan. `run` drives this project.
cmake_minimum_required(VERSION 3.16)
project(loop_fuzz C)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_compile_options(-O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link ${sanitizers})
add_link_options(-fsanitize=fuzzer ${sanitizers})
add_subdirectory(../.. libloop EXCLUDE_FROM_ALL)

file(GLOB sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
    string(REPLACE _fuzz.c "" name ${source})
    add_executable(${name} ${source} fuzz.c ../support/allocator.c)
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
    target_include_directories(${name} PRIVATE .. ../../src)
    target_link_libraries(${name} PRIVATE loop::static)
endforeach()
target_sources(filter PRIVATE ../support/framing.c)
