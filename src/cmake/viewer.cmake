# Turns the trace viewer's files into C. CMake does it alone, so a cross build needs no host tool.

# Sets `result` to the definition of a C string that holds the text.
function(loop_c_string result name text scratch)
    file(WRITE "${scratch}" "${text}")
    file(READ "${scratch}" bytes HEX)
    string(REPEAT "." 48 line)
    string(REGEX REPLACE "(${line})" "\\1\n" bytes "${bytes}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
    set(${result} "const unsigned char ${name}[] = {\n${bytes}0};\n" PARENT_SCOPE)
endfunction()

# Puts the style sheet and the scripts inside the page, and cuts that in two where the trace goes.
# Sets `result` to the path of the C file.
function(loop_embed_viewer result)
    set(directory "${PROJECT_SOURCE_DIR}/src/inspect/viewer")
    file(GLOB parts CONFIGURE_DEPENDS RELATIVE "${directory}" "${directory}/*")
    file(READ "${directory}/index.html" page)
    foreach(part ${parts})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${directory}/${part}")
        file(READ "${directory}/${part}" text)
        string(REPLACE "<link rel=\"stylesheet\" href=\"${part}\">" "<style>\n${text}</style>"
            page "${page}")
        string(REPLACE "<script src=\"${part}\">" "<script>\n${text}" page "${page}")
    endforeach()

    set(opening "<script type=\"application/json\" id=\"trace\">")
    string(FIND "${page}" "${opening}" start)
    string(LENGTH "${opening}" length)
    math(EXPR cut "${start} + ${length}")
    string(SUBSTRING "${page}" 0 ${cut} head)
    string(SUBSTRING "${page}" ${cut} -1 tail)

    set(source "${PROJECT_BINARY_DIR}/viewer.c")
    loop_c_string(head loop__viewer_head "${head}" "${source}.new")
    loop_c_string(tail loop__viewer_tail "${tail}" "${source}.new")
    file(WRITE "${source}.new" "/* Made from src/inspect/viewer by the build. */\n${head}${tail}")
    configure_file("${source}.new" "${source}" COPYONLY)
    set(${result} "${source}" PARENT_SCOPE)
endfunction()
