# A user's project, which takes libloop in the way that WAY names.
cmake_minimum_required(VERSION 3.16)
project(consumer C)
include(CTest)

if(WAY STREQUAL find_package)
    find_package(loop ${VERSION} REQUIRED)
elseif(WAY STREQUAL add_subdirectory)
    add_subdirectory("${SOURCE}" libloop)
elseif(WAY STREQUAL FetchContent)
    include(FetchContent)
    FetchContent_Declare(loop GIT_REPOSITORY "file://${SOURCE}" GIT_TAG main)
    FetchContent_MakeAvailable(loop)
endif()

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE loop::loop)
