/* Just enough HTTP/1.1 for http.c: finds where a request ends, and picks the reply. It does no I/O.
 */
#ifndef HTTP_H
#define HTTP_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum { HTTP_LONGEST_HEAD = 8 << 10, HTTP_LONGEST_BODY = 512 << 10 };

struct http_text {
    const char *data;
    size_t size;
};

struct http_request {
    int status;  /* 200, or what is wrong with it, or 0 if more has to arrive */
    size_t size; /* with its body */
    bool wants_body, keep_alive;
    bool awaits_go_ahead; /* it holds its body back until it is sent HTTP_CONTINUE */
};

/* Moves what is before the separator to *part, and drops the separator. Without one, moves all. */
static inline bool http_split(struct http_text *text, char separator, struct http_text *part) {
    const char *found = (const char *)memchr(text->data, separator, text->size);
    part->data = text->data;
    part->size = found ? (size_t)(found - text->data) : text->size;
    text->data += part->size + (found != NULL);
    text->size -= part->size + (found != NULL);
    return found != NULL;
}

static inline bool http_next_line(struct http_text *text, struct http_text *line) {
    if (!http_split(text, '\n', line)) return false;
    if (line->size > 0 && line->data[line->size - 1] == '\r') line->size--;
    return true;
}

static inline bool http_is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline struct http_text http_trim(struct http_text text) {
    while (text.size > 0 && http_is_blank(text.data[text.size - 1])) text.size--;
    for (; text.size > 0 && http_is_blank(*text.data); text.size--) text.data++;
    return text;
}

static inline bool http_is(struct http_text text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* Each of these three gives the status that the request has earned so far. */

static inline int http_parse_start(struct http_text line, struct http_request *request) {
    struct http_text method, target;
    http_split(&line, ' ', &method);
    http_split(&line, ' ', &target);
    request->wants_body = !http_is(method, "HEAD");
    request->keep_alive = http_is(line, "HTTP/1.1");
    bool known = request->keep_alive || http_is(line, "HTTP/1.0");
    return known && method.size > 0 && target.size > 0 ? 200 : 400;
}

static inline int http_parse_length(struct http_text digits, long *length) {
    if (*length >= 0 || digits.size == 0) return 400;
    *length = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] < '0' || digits.data[i] > '9') return 400;
        *length = *length * 10 + (digits.data[i] - '0');
        if (*length > HTTP_LONGEST_BODY) return 413;
    }
    return 200;
}

static inline int http_parse_field(struct http_text line, struct http_request *request,
                                   long *length) {
    struct http_text name, option;
    if (!http_split(&line, ':', &name) || name.size == 0) return 400;
    if (http_trim(name).size != name.size) return 400;
    if (http_is(name, "Transfer-Encoding")) return 501;
    if (http_is(name, "Content-Length")) return http_parse_length(http_trim(line), length);
    if (http_is(name, "Expect"))
        request->awaits_go_ahead = http_is(http_trim(line), "100-continue");
    while (http_is(name, "Connection") && line.size > 0) {
        http_split(&line, ',', &option);
        if (http_is(http_trim(option), "close")) request->keep_alive = false;
    }
    return 200;
}

/* Reads the request that the data begins with. */
static inline struct http_request http_parse(const char *data, size_t size) {
    struct http_request request = {0, 0, true, false, false};
    struct http_text head = {data, size < HTTP_LONGEST_HEAD ? size : (size_t)HTTP_LONGEST_HEAD};
    struct http_text line;
    long length = -1;
    bool is_1_1 = false;
    int status = 0;
    while ((status == 0 || status == 200) && http_next_line(&head, &line)) {
        if (line.size > 0) {
            const bool is_first = status == 0;
            status = is_first ? http_parse_start(line, &request)
                              : http_parse_field(line, &request, &length);
            if (is_first) is_1_1 = request.keep_alive;
        } else if (status == 200) {
            request.size = (size_t)(head.data - data) + (length > 0 ? (size_t)length : 0);
            request.status = request.size <= size ? 200 : 0;
            if (!is_1_1 || request.status || head.data < data + size)
                request.awaits_go_ahead = false;
            return request;
        }
    }
    if (status == 0 || status == 200) status = size < HTTP_LONGEST_HEAD ? 0 : 431;
    request.status = status;
    request.size = size;
    request.keep_alive = request.awaits_go_ahead = false;
    return request;
}

#define HTTP_CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"
#define HTTP_HELLO "Hello, world!\n"
#define HTTP_OK "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 14\r\n"
#define HTTP_CLOSE "Connection: close\r\n"
#define HTTP_EMPTY "\r\nContent-Length: 0\r\n" HTTP_CLOSE "\r\n"

static inline struct http_text http_reply(struct http_request request) {
    const char *text = NULL;
    switch (request.status) {
    case 200:
        text =
            request.keep_alive ? HTTP_OK "\r\n" HTTP_HELLO : HTTP_OK HTTP_CLOSE "\r\n" HTTP_HELLO;
        break;
    case 413:
        text = "HTTP/1.1 413 Content Too Large" HTTP_EMPTY;
        break;
    case 431:
        text = "HTTP/1.1 431 Request Header Fields Too Large" HTTP_EMPTY;
        break;
    case 501:
        text = "HTTP/1.1 501 Not Implemented" HTTP_EMPTY;
        break;
    default:
        text = "HTTP/1.1 400 Bad Request" HTTP_EMPTY;
        break;
    }
    struct http_text reply = {text, strlen(text)};
    if (request.status == 200 && !request.wants_body) reply.size -= strlen(HTTP_HELLO);
    return reply;
}

#endif
