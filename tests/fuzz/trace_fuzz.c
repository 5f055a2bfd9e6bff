/* Whatever bytes a label holds, a trace is strict JSON, in which the label reads as it was given
 * and cannot end a page's script. */
#include "fuzz.h"

#include <loop/inspect.h>

#include <ctype.h>
#include <locale.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

enum { LONGEST_TRACE = 1 << 16, REPLACEMENT = 0xFFFD };

/* A reader of RFC 8259, which stops the run at the first fault. */
struct json {
    const char *at;
    const wchar_t *wanted;
    bool found; /* a string that is equal to it */
};

static bool is_scalar(wchar_t point) {
    return point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF);
}

/* Takes one character of UTF-8 as libc reads it, or one byte that begins none, which returns -1. */
static wchar_t take_character(const char **at) {
    wchar_t point = 0;
    const size_t length = mbrtowc(&point, *at, strnlen(*at, 4), &(mbstate_t){0});
    const bool valid = length >= 1 && length <= 4 && is_scalar(point);
    *at += valid ? length : 1;
    return valid ? point : -1;
}

static bool take(struct json *json, const char *text) {
    const bool found = strncmp(json->at, text, strlen(text)) == 0;
    if (found) json->at += strlen(text);
    return found;
}

static size_t skip(struct json *json, const char *characters) {
    const char *start = json->at;
    while (*json->at && strchr(characters, *json->at)) json->at++;
    return (size_t)(json->at - start);
}

static bool take_mark(struct json *json, const char *mark) {
    skip(json, " \t\r\n");
    return take(json, mark);
}

static wchar_t take_escape(struct json *json) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(json, "u")) {
        const char *name = strchr(names, *json->at++);
        require(name && *name);
        return (unsigned char)meanings[name - names];
    }
    char digits[5] = "";
    for (int i = 0; i < 4; i++) {
        digits[i] = *json->at++;
        require(isxdigit((unsigned char)digits[i]));
    }
    return (wchar_t)strtol(digits, NULL, 16);
}

static void read_rest_of_string(struct json *json) {
    const wchar_t *rest = json->wanted;
    while (!take(json, "\"")) {
        require((unsigned char)*json->at >= ' ' && *json->at != '<');
        const wchar_t point = take(json, "\\") ? take_escape(json) : take_character(&json->at);
        require(point > 0 && is_scalar(point));
        rest = rest && *rest == point ? rest + 1 : NULL;
    }
    json->found |= rest && !*rest;
}

static void read_number(struct json *json) {
    static const char digits[] = "0123456789";
    take(json, "-");
    require(take(json, "0") || skip(json, digits) > 0);
    if (take(json, ".")) require(skip(json, digits) > 0);
    if (!take(json, "e") && !take(json, "E")) return;
    if (!take(json, "+")) take(json, "-");
    require(skip(json, digits) > 0);
}

static void read_value(struct json *json) {
    if (take_mark(json, "\"")) {
        read_rest_of_string(json);
    } else if (take(json, "[")) {
        if (take_mark(json, "]")) return;
        do read_value(json);
        while (take_mark(json, ","));
        require(take(json, "]"));
    } else if (take(json, "{")) {
        if (take_mark(json, "}")) return;
        do {
            require(take_mark(json, "\""));
            read_rest_of_string(json);
            require(take_mark(json, ":"));
            read_value(json);
        } while (take_mark(json, ","));
        require(take(json, "}"));
    } else if (!take(json, "true") && !take(json, "false") && !take(json, "null")) {
        read_number(json);
    }
}

static void require_label(const char *trace, const char *label) {
    wchar_t wanted[LOOP_LABEL_SIZE] = {0};
    for (wchar_t *to = wanted; *label; to++) {
        *to = take_character(&label);
        if (*to < 0) *to = REPLACEMENT;
    }
    struct json json = {.at = trace, .wanted = wanted};
    read_value(&json);
    skip(&json, " \t\r\n");
    require(!*json.at && (json.found || !*wanted));
}

static const char *text_of_trace(loop_t *loop) {
    static char text[LONGEST_TRACE];
    const int fd = memfd_create("trace", 0);
    require(loop_trace_write(loop, fd, LOOP_TRACE_JSON) == 0);
    const ssize_t size = pread(fd, text, sizeof text, 0);
    require(size > 0 && size < LONGEST_TRACE && close(fd) == 0);
    text[size] = '\0';
    require(strlen(text) == (size_t)size);
    return text;
}

static void on_timer(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
}

void fuzz(struct input input) {
    if (MB_CUR_MAX == 1) require(setlocale(LC_CTYPE, "C.UTF-8"));
    loop_t *loop = take_loop(&input, (loop_options){0});
    const bool names_function = take_below(&input, 2);
    char *label = copy_string(take_bytes(&input, LOOP_LABEL_SIZE));
    require(loop_trace_start(loop, &(loop_trace_options){.capacity = 16}) == 0);

    const loop_id timer = loop_after(loop, 1, on_timer, NULL);
    const int result = names_function ? loop_label_function(loop, (void (*)(void))on_timer, label)
                                      : loop_label(loop, timer, label);
    require(result == (strlen(label) > LOOP_LABEL_SIZE - 1 ? -ENAMETOOLONG : 0));
    require(loop_run(loop) == 0);
    require_label(text_of_trace(loop), result == 0 ? label : "");
    require(loop_free(loop) == 0);
    free(label);
}
