# Defines the static and the shared library.

loop_glob_sources(loop_sources "${PROJECT_SOURCE_DIR}/src/*/*.c" "${PROJECT_SOURCE_DIR}/src/*/*/*.c")
include(src/cmake/viewer.cmake)
loop_embed_viewer(loop_viewer_source)
list(APPEND loop_sources "${loop_viewer_source}")
if(loop_is_top_level)
    include(src/cmake/amalgamation.cmake)
endif()
set(loop_build_macros ${loop_backend_macro} ${loop_time_macro}
    $<$<BOOL:${LOOP_UCONTEXT}>:LOOP_UCONTEXT>
    $<$<OR:$<BOOL:${LOOP_CHECK_INVARIANTS}>,$<CONFIG:Debug>>:LOOP_CHECK_INVARIANTS>)

# The stack switch is top-level assembly, which link-time optimisation does not see. It leaves CET's
# shadow stack alone, so a program that links it must not be marked as fit for one.
include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -fcf-protection=branch" LOOP_HAVE_BRANCH_PROTECTION)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    set_property(SOURCE src/coroutine/switch_aarch64.c src/coroutine/switch_x86_64.c
        APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
endif()
if(LOOP_HAVE_BRANCH_PROTECTION AND NOT LOOP_UCONTEXT)
    set_property(SOURCE src/coroutine/switch_x86_64.c
        APPEND PROPERTY COMPILE_OPTIONS -fcf-protection=none -fcf-protection=branch)
endif()

# The same goes for Arm's guarded control stack, which -mbranch-protection=standard includes.
check_c_compiler_flag("-Werror -mbranch-protection=pac-ret+bti" LOOP_HAVE_ARM_BRANCH_PROTECTION)
if(LOOP_HAVE_ARM_BRANCH_PROTECTION AND NOT LOOP_UCONTEXT)
    set_property(SOURCE src/coroutine/switch_aarch64.c
        APPEND PROPERTY COMPILE_OPTIONS -mbranch-protection=pac-ret+bti)
endif()

# musl declares the ucontext calls and does not define them. Only coroutines need them.
include(CheckCSourceCompiles)
set(loop_switch_check LOOP_HAVE_STACK_SWITCH)
set(loop_switch_macro "")
if(LOOP_UCONTEXT)
    set(loop_switch_check LOOP_HAVE_SWAPCONTEXT)
    set(loop_switch_macro "#define LOOP_UCONTEXT")
endif()
check_c_source_compiles("${loop_switch_macro}
    #include \"${PROJECT_SOURCE_DIR}/src/coroutine/switch.h\"
    int main(void) {
    #if defined LOOP__SWITCH_BY_UCONTEXT && !defined __APPLE__
        static ucontext_t from, to;
        return swapcontext(&from, &to);
    #endif
    }" ${loop_switch_check})
if(NOT ${loop_switch_check})
    message(WARNING "Coroutines need swapcontext here, and this C library has none, so a program "
        "that uses them will not link. With musl, install libucontext and add -lucontext to "
        "CMAKE_C_STANDARD_LIBRARIES.")
endif()

# With this, a frame that is larger than a stack's guard touches each page on its way, and so faults
# instead of stepping over the guard. Programs need it too, for their coroutines.
check_c_compiler_flag("-Werror -fstack-clash-protection" LOOP_HAVE_STACK_CLASH_PROTECTION)
set(loop_exported_flags "")
set(loop_exported_compilers GNU ${CMAKE_C_COMPILER_ID})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64|i.86")
    list(APPEND loop_exported_compilers Clang)
endif()
list(JOIN loop_exported_compilers "," loop_exported_compilers)
if(LOOP_HAVE_STACK_CLASH_PROTECTION)
    set(loop_exported_flags -fstack-clash-protection)
endif()

# The gdb script reads the types of these files, so they have debug information in every build.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    file(GLOB loop_switch_sources "${PROJECT_SOURCE_DIR}/src/coroutine/switch_*.c")
    set_property(SOURCE src/coroutine/coroutine.c src/future/waiter.c src/inspect/labels.c
        src/stream/read.c ${loop_switch_sources} APPEND PROPERTY COMPILE_OPTIONS -g2)
    check_c_compiler_flag("-Werror -fno-eliminate-unused-debug-types" LOOP_HAVE_ALL_DEBUG_TYPES)
endif()
if(LOOP_HAVE_ALL_DEBUG_TYPES)
    set_property(SOURCE src/coroutine/coroutine.c
        APPEND PROPERTY COMPILE_OPTIONS -fno-eliminate-unused-debug-types)
endif()

# On ELF, a call to an exported function goes through the PLT and is never inlined, unless both
# the compiler and the linker are told that nothing will replace that function.
set(loop_shared_link_options "")
if(NOT APPLE AND CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    check_c_compiler_flag(-fno-semantic-interposition LOOP_HAVE_NO_INTERPOSITION)
    set(loop_shared_link_options LINKER:-Bsymbolic LINKER:-z,noexecstack)
endif()

if(LOOP_SIMULATE_KQUEUE)
    add_subdirectory(tests/support/kevent)
    set(LOOP_INSTALL OFF)
endif()

function(loop_add_objects objects)
    add_library(${objects} OBJECT EXCLUDE_FROM_ALL ${loop_sources})
    loop_set_dialect(${objects})
    set_target_properties(${objects} PROPERTIES
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden)
    target_include_directories(${objects} PRIVATE include src)
    target_compile_definitions(${objects} PRIVATE ${loop_build_macros})
    target_link_libraries(${objects} PRIVATE Threads::Threads)
    if(LOOP_HAVE_NO_INTERPOSITION)
        target_compile_options(${objects} PRIVATE -fno-semantic-interposition)
    endif()

    # Release means -O3, at which the core's code grows by a fifth and passes its limit of 48 KB.
    if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
        target_compile_options(${objects} PRIVATE $<$<CONFIG:Release>:-O2>)
    endif()
endfunction()

# Adds loop_KIND, known to dependents as loop::KIND, and the objects that it is made of.
function(loop_add_library kind objects)
    string(TOUPPER ${kind} type)
    loop_add_objects(${objects})
    add_library(loop_${kind} ${type} $<TARGET_OBJECTS:${objects}>)
    add_library(loop::${kind} ALIAS loop_${kind})
    set_target_properties(loop_${kind} PROPERTIES OUTPUT_NAME loop EXPORT_NAME ${kind})
    target_include_directories(loop_${kind} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    foreach(language C CXX)
        target_compile_options(loop_${kind} INTERFACE
            $<$<COMPILE_LANG_AND_ID:${language},${loop_exported_compilers}>:${loop_exported_flags}>)
    endforeach()
    target_link_libraries(loop_${kind} PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
    if(LOOP_SIMULATE_KQUEUE)
        target_link_libraries(${objects} PUBLIC simulated_kevent)
        target_link_libraries(loop_${kind} PUBLIC simulated_kevent)
    endif()

    # Inside another project, only the kind that it links is compiled.
    if(NOT loop_is_top_level AND NOT LOOP_INSTALL)
        set_target_properties(loop_${kind} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endfunction()

# The static library has objects of its own, in which even the public functions are hidden.
loop_add_library(static loop_objects)
target_compile_definitions(loop_objects PRIVATE LOOP_API=)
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
    loop_add_library(shared loop_shared_objects)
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
