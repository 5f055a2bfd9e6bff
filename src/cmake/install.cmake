# Installs the headers, the libraries, loop.pc and the CMake package, and sets up CPack.
include(CMakePackageConfigHelpers)

set(loop_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/loop")
set(loop_pkgconfig_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/libloop")
install(FILES src/inspect/libloop-gdb.py DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/libloop")
install(TARGETS ${loop_libraries} EXPORT loop-targets)
install(EXPORT loop-targets NAMESPACE loop:: DESTINATION "${loop_package_dir}")

write_basic_package_version_file(loop-config-version.cmake COMPATIBILITY ${loop_compatibility})
install(FILES src/cmake/loop-config.cmake "${PROJECT_BINARY_DIR}/loop-config-version.cmake"
    DESTINATION "${loop_package_dir}")

# loop.pc finds the rest from its own place, so it holds under `--prefix` and in a moved package.
file(RELATIVE_PATH loop_pc_to_includedir
    "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE loop_pc_dl_flags)
configure_file(src/cmake/loop.pc.in loop.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/loop.pc" DESTINATION "${loop_pkgconfig_dir}")

if(loop_is_top_level)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_NAME libloop)
    set(CPACK_PACKAGE_VENDOR libloop)
    set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
    set(CPACK_SOURCE_GENERATOR TGZ)
    set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "/\\.cache/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
    set(CPACK_VERBATIM_VARIABLES ON)
    include(CPack)
endif()
