# Compiles for zig_target with `zig cc`, which carries the headers of macOS and the BSDs.
set(CMAKE_C_COMPILER zig cc -target ${zig_target})
set(CMAKE_C_ARCHIVE_CREATE "zig ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
