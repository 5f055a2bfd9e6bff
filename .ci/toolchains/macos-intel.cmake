# macOS on Intel processors.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22.0.0)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(zig_target x86_64-macos)
include("${CMAKE_CURRENT_LIST_DIR}/zig.cmake")

# CMake insists on a name for this tool, though only installing would run it.
set(CMAKE_INSTALL_NAME_TOOL install_name_tool)
