/* Reads back dumps and traces. */
#include "inspect_output.h"

void check_contains(const char *text, const char *part, bool expected) {
    if ((strstr(text, part) != NULL) == expected) return;
    fail_msg("%s: %s\nin: %.900s", expected ? "missing" : "unexpected", part, text);
}

int open_scratch(void) {
    FILE *file = tmpfile();
    assert_non_null(file);
    const int fd = close_later(dup(fileno(file)));
    fclose(file);
    return fd;
}

char *read_scratch(int fd) {
    static char text[1 << 17];
    text[assert_between(pread(fd, text, sizeof text, 0), 0, sizeof text - 1)] = '\0';
    close_now(fd);
    return text;
}

const char *dump_of(loop_t *loop, int64_t expected_count) {
    const int fd = open_scratch();
    assert_int_equal(loop_dump(loop, fd), expected_count);
    char *text = read_scratch(fd);
    for (char *mark = NULL; (mark = strstr(text, " #"));) {
        const char *rest = mark + 2 + strspn(mark + 2, "0123456789");
        memmove(mark, rest, strlen(rest) + 1);
    }
    return text;
}

const char *json_of(loop_t *loop) {
    const int fd = open_scratch();
    assert_ok(loop_trace_write(loop, fd, LOOP_TRACE_JSON));
    return read_scratch(fd);
}

const char *callbacks_of(loop_t *loop) {
    for (const char *line = json_of(loop); (line = strstr(line + 1, "{\"ph\":\"X\""));) {
        char type[16], name[64], word[80];
        assert_int_equal(sscanf(strstr(line, "\"cat\""), "\"cat\":\"%15[^\"]", type), 1);
        assert_int_equal(sscanf(strstr(line, "\"name\""), "\"name\":\"%63[^\"]", name), 1);
        snprintf(word, sizeof word, "%s:%s", type, name);
        if (strcmp(type, "wait") != 0 && strcmp(type, "outside") != 0) note(word);
    }
    return take_order();
}
