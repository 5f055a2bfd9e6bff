# Generates the reference from the public headers, as HTML and man pages, if the tools are installed.
find_package(Doxygen QUIET)
find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT DOXYGEN_FOUND OR NOT Python3_Interpreter_FOUND)
    message(STATUS "The reference is left out, because it needs Doxygen and Python")
    return()
endif()

set(loop_reference_dir "${PROJECT_BINARY_DIR}/reference")
file(GLOB_RECURSE loop_reference_sources CONFIGURE_DEPENDS include/* docs/reference/*)

# Doxygen never removes a page, so it starts from an empty directory.
add_custom_command(OUTPUT "${loop_reference_dir}/html/index.html"
    COMMAND "${CMAKE_COMMAND}" -E remove_directory "${loop_reference_dir}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${loop_reference_dir}"
    COMMAND "${CMAKE_COMMAND}" -E env "LOOP_VERSION=${PROJECT_VERSION}"
        "LOOP_REFERENCE_DIR=${loop_reference_dir}" "LOOP_PYTHON=${Python3_EXECUTABLE}"
        "${DOXYGEN_EXECUTABLE}" docs/reference/Doxyfile
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS ${loop_reference_sources}
    COMMENT "Generating the reference"
    VERBATIM)
add_custom_target(reference ALL DEPENDS "${loop_reference_dir}/html/index.html")

if(LOOP_INSTALL)
    install(DIRECTORY "${loop_reference_dir}/html" COMPONENT reference OPTIONAL
        DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/libloop")
    # Doxygen also makes a page for each member of a struct, and `read.3` must not be installed.
    # Nor are the constants' pages, since loop_read and LOOP_READ are one file on macOS.
    install(DIRECTORY "${loop_reference_dir}/man/man3" COMPONENT reference OPTIONAL
        DESTINATION "${CMAKE_INSTALL_MANDIR}" FILES_MATCHING PATTERN "libloop*" PATTERN "loop_*")
endif()
