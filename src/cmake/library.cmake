# Defines the static and the shared library, which are made from one set of objects.

loop_glob_sources(loop_sources "${PROJECT_SOURCE_DIR}/src/*/*.c")
include(src/cmake/viewer.cmake)
loop_embed_viewer(loop_viewer_source)
list(APPEND loop_sources "${loop_viewer_source}")
set(loop_build_macros ${loop_backend_macro} $<$<BOOL:${LOOP_UCONTEXT}>:LOOP_UCONTEXT>)

add_library(loop_objects OBJECT ${loop_sources})
loop_set_dialect(loop_objects)
set_target_properties(loop_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden)
target_include_directories(loop_objects PRIVATE include src)
target_compile_definitions(loop_objects PRIVATE ${loop_build_macros})
target_link_libraries(loop_objects PRIVATE Threads::Threads)

# Release means -O3, at which the core's code grows by a fifth and passes its limit of 40 KB.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(loop_objects PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# The stack switch is top-level assembly, which link-time optimisation does not see. It leaves CET's
# shadow stack alone, so a program that links it must not be marked as fit for one.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -fcf-protection=branch" LOOP_HAVE_BRANCH_PROTECTION)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    set_property(SOURCE src/async/switch_aarch64.c src/async/switch_x86_64.c
        APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
endif()
if(LOOP_HAVE_BRANCH_PROTECTION AND NOT LOOP_UCONTEXT)
    set_property(SOURCE src/async/switch_x86_64.c
        APPEND PROPERTY COMPILE_OPTIONS -fcf-protection=none -fcf-protection=branch)
endif()

# On ELF, a call to an exported function goes through the PLT and is never inlined, unless both
# the compiler and the linker are told that nothing will replace that function.
set(loop_shared_link_options "")
if(NOT APPLE AND CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    check_c_compiler_flag(-fno-semantic-interposition LOOP_HAVE_NO_INTERPOSITION)
    if(LOOP_HAVE_NO_INTERPOSITION)
        target_compile_options(loop_objects PRIVATE -fno-semantic-interposition)
    endif()
    set(loop_shared_link_options LINKER:-Bsymbolic LINKER:-z,noexecstack)
endif()

# Adds loop_KIND, known to dependents as loop::KIND.
function(loop_add_library kind)
    string(TOUPPER ${kind} type)
    add_library(loop_${kind} ${type} $<TARGET_OBJECTS:loop_objects>)
    add_library(loop::${kind} ALIAS loop_${kind})
    set_target_properties(loop_${kind} PROPERTIES OUTPUT_NAME loop EXPORT_NAME ${kind})
    target_include_directories(loop_${kind} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(loop_${kind} PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
endfunction()

loop_add_library(static)
set(loop_libraries loop_static)

# Before 1.0, each minor version may break the ABI.
if(PROJECT_VERSION_MAJOR EQUAL 0)
    set(loop_abi_version 0.${PROJECT_VERSION_MINOR})
    set(loop_compatibility SameMinorVersion)
else()
    set(loop_abi_version ${PROJECT_VERSION_MAJOR})
    set(loop_compatibility SameMajorVersion)
endif()

if(LOOP_BUILD_SHARED OR BUILD_SHARED_LIBS)
    loop_add_library(shared)
    list(APPEND loop_libraries loop_shared)
    set_target_properties(loop_shared PROPERTIES
        VERSION ${PROJECT_VERSION}
        SOVERSION ${loop_abi_version})
    target_link_options(loop_shared PRIVATE ${loop_shared_link_options})
endif()

if(BUILD_SHARED_LIBS)
    add_library(loop::loop ALIAS loop_shared)
else()
    add_library(loop::loop ALIAS loop_static)
endif()

if(LOOP_SIMULATE_KQUEUE)
    add_subdirectory(tests/kevent)
    foreach(target loop_objects ${loop_libraries})
        target_link_libraries(${target} PUBLIC simulated_kevent)
    endforeach()
    set(LOOP_INSTALL OFF)
endif()
