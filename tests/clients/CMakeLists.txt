# Registers the tests of the adapters, and of each program in examples/clients that was built.

function(loop_leave_out name missing)
    if(LOOP_BUILD_CLIENTS STREQUAL "REQUIRED")
        message(SEND_ERROR "The test clients/${name} needs ${missing}")
    else()
        message(STATUS "The test clients/${name} is left out: it needs ${missing}")
    endif()
endfunction()

# Adds a cmocka program, linked with the libraries that follow its source.
function(loop_add_adapter_test source)
    get_filename_component(name ${source} NAME_WE)
    add_executable(clients_${name} ${source})
    add_dependencies(tests clients_${name})
    loop_set_dialect(clients_${name})
    target_link_libraries(clients_${name} PRIVATE test_support ${ARGN})
    loop_add_test(clients/${name} "" ${LOOP_TEST_EMULATOR} $<TARGET_FILE:clients_${name}>)
endfunction()

# Each peer is a program, whose path the test finds in a variable such as LOOP_TEST_NODE.
function(loop_add_client_test name)
    set(environment "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/examples" "LOOP_TEST_EMULATOR=${emulator}")
    set(missing "")
    if(NOT TARGET example_${name})
        set(missing "its library or compiler")
    endif()
    foreach(peer ${ARGN})
        string(MAKE_C_IDENTIFIER "LOOP_TEST_${peer}" variable)
        string(TOUPPER ${variable} variable)
        find_program(${variable} ${peer} PATHS /usr/sbin /usr/local/sbin)
        list(APPEND environment "${variable}=${${variable}}")
        if(NOT ${variable})
            set(missing ${peer})
        endif()
    endforeach()

    if(NOT missing)
        loop_add_test(clients/${name} "${environment}" "${LOOP_TEST_PYTHON}" -B
            "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py" "${PROJECT_BINARY_DIR}/examples")
    else()
        loop_leave_out(${name} "${missing}")
    endif()
endfunction()

if(LOOP_BUILD_CLIENTS AND NOT CMAKE_CROSSCOMPILING)
    loop_add_client_test(cpp)
    loop_add_client_test(dns dnsmasq)
    loop_add_client_test(fetch)
    loop_add_client_test(js node)
    loop_add_client_test(redis redis-server)
    loop_add_client_test(tls)

    if(TARGET PkgConfig::OPENSSL)
        loop_add_test(clients/https
            "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/examples;LOOP_TEST_EMULATOR=${emulator}"
            "${LOOP_TEST_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/https_test.py"
            "${PROJECT_BINARY_DIR}/examples")
        loop_add_adapter_test(openssl_adapter.c PkgConfig::OPENSSL)
        target_sources(clients_openssl_adapter PRIVATE identity.c)
    else()
        loop_leave_out(openssl_adapter "OpenSSL 1.1.1")
    endif()

    if(TARGET example_cpp)
        enable_language(CXX)
        loop_add_adapter_test(cpp_adapter.cpp)
        set_target_properties(clients_cpp_adapter PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
    endif()

    find_package(CURL 7.87 QUIET)
    if(CURL_FOUND)
        loop_add_adapter_test(curl_adapter.c CURL::libcurl)
    else()
        loop_leave_out(curl_adapter "libcurl 7.87")
    endif()

    # Of the headers of hiredis, sockcompat.h came with version 1.0, as timeouts did.
    find_path(HIREDIS_INCLUDE_DIR hiredis/sockcompat.h HINTS ${HIREDIS_ROOT}/include)
    find_library(HIREDIS_LIBRARY hiredis HINTS ${HIREDIS_ROOT}/lib)
    if(HIREDIS_INCLUDE_DIR AND HIREDIS_LIBRARY)
        loop_add_adapter_test(hiredis_adapter.c "${HIREDIS_LIBRARY}")
        target_include_directories(clients_hiredis_adapter SYSTEM PRIVATE "${HIREDIS_INCLUDE_DIR}")
    else()
        loop_leave_out(hiredis_adapter "hiredis 1.0")
    endif()
endif()
