# Builds each program that puts another library on the loop, where that library is found.

# Adds the C program NAME if pkg-config knows the module.
function(loop_add_client name module)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(client_${name} QUIET IMPORTED_TARGET ${module})
    endif()
    if(client_${name}_FOUND)
        loop_add_example(${name}.c PkgConfig::client_${name})
    endif()
endfunction()

loop_add_client(fetch libcurl)
loop_add_client(redis hiredis>=0.14)
loop_add_client(dns libcares>=1.16)
loop_add_client(tls openssl>=1.1.1)

# Later versions of c-ares deprecate calls that earlier ones have no other name for.
if(TARGET example_dns)
    target_compile_definitions(example_dns PRIVATE CARES_NO_DEPRECATED)
endif()

# QuickJS has no pkg-config file. Its fork, quickjs-ng, has another API and is not looked for.
find_path(QUICKJS_INCLUDE_DIR quickjs.h PATH_SUFFIXES quickjs HINTS ${QUICKJS_ROOT}/include)
find_library(QUICKJS_LIBRARY quickjs PATH_SUFFIXES quickjs HINTS ${QUICKJS_ROOT}/lib)
if(QUICKJS_INCLUDE_DIR AND QUICKJS_LIBRARY)
    include(CheckCSourceCompiles)
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_REQUIRED_INCLUDES "${QUICKJS_INCLUDE_DIR}")
    set(CMAKE_REQUIRED_LIBRARIES "${QUICKJS_LIBRARY}" m Threads::Threads ${CMAKE_DL_LIBS})
    check_c_source_compiles("#include <quickjs.h>
        int main(void) { return JS_IsError(0, JS_PromiseResult(0, JS_NULL)); }" LOOP_HAVE_QUICKJS)
    if(LOOP_HAVE_QUICKJS)
        loop_add_example(js.c ${CMAKE_REQUIRED_LIBRARIES})
        target_include_directories(example_js SYSTEM PRIVATE "${QUICKJS_INCLUDE_DIR}")
    endif()
    unset(CMAKE_REQUIRED_INCLUDES)
    unset(CMAKE_REQUIRED_LIBRARIES)
endif()

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    include(CheckIncludeFileCXX)
    set(CMAKE_CXX_STANDARD 20)
    set(CMAKE_CXX_EXTENSIONS OFF)
    check_include_file_cxx(coroutine LOOP_HAVE_CXX_COROUTINES)
    if(LOOP_HAVE_CXX_COROUTINES)
        loop_add_example(cpp.cpp)
    endif()
endif()
