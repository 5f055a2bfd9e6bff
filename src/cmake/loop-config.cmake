# Answers find_package(loop) with loop::static, loop::shared and loop::loop, which is the shared
# library where the project sets BUILD_SHARED_LIBS and otherwise the static one.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/loop-targets.cmake")

if(NOT TARGET loop::loop)
    add_library(loop::loop INTERFACE IMPORTED)
    if(BUILD_SHARED_LIBS AND TARGET loop::shared)
        set_target_properties(loop::loop PROPERTIES INTERFACE_LINK_LIBRARIES loop::shared)
    else()
        set_target_properties(loop::loop PROPERTIES INTERFACE_LINK_LIBRARIES loop::static)
    endif()
endif()
