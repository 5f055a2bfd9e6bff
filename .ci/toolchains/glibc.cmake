# Linux with glibc 2.28 and the headers of Linux 4.18, as on RHEL 8. Programs run on that glibc too.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
get_filename_component(CMAKE_SYSROOT
    "${CMAKE_CURRENT_LIST_DIR}/../../build-ci/tools/glibc/x86_64-conda-linux-gnu/sysroot" ABSOLUTE)

# Without -B, Debian's gcc takes its own libc and start files.
set(CMAKE_C_COMPILER gcc -B${CMAKE_SYSROOT}/usr/lib64)
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-Wl,--dynamic-linker=${CMAKE_SYSROOT}/lib64/ld-2.28.so,--disable-new-dtags,-rpath,${CMAKE_SYSROOT}/lib64")
