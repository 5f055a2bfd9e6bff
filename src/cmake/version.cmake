# Reads loop_header_version from <loop.h>, the one place where the version is written.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../../include/loop.h" loop_header_version
    REGEX "^#define LOOP_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM loop_header_version REPLACE "^.* " "")
list(JOIN loop_header_version "." loop_header_version)
