/* The examples' two HTTP parsers stay within their buffers. That of http.c returns the same answer
 * wherever the input is cut, and that of static.c decodes a path as a naive decoder does. */
#include "fuzz.h"

#include "../../examples/http.h"

#define main static_main
#include "../../examples/static.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

static struct http_request parse_start_of(struct input text, size_t size) {
    char *data = copy_bytes(take_bytes(&text, size));
    const struct http_request request = http_parse(data, size);
    free(data);
    require(request.status != 0 || size < HTTP_LONGEST_HEAD + HTTP_LONGEST_BODY);
    if (request.status == 0) return request;

    require(request.size > 0 && request.size <= size);
    require(request.status == 200 || !request.keep_alive);
    require(strtol(http_reply(request).data + strlen("HTTP/1.1"), NULL, 10) == request.status);
    return request;
}

static void try_http(struct input text, size_t cut) {
    const struct http_request whole = parse_start_of(text, text.size);
    const struct http_request part = parse_start_of(text, cut);
    if (whole.status == 200) require(part.status == (cut < whole.size ? 0 : 200));
    require(part.status == 0 || part.status == whole.status);
    if (part.status != 200) return;
    require(part.size == whole.size);
    require(part.keep_alive == whole.keep_alive && part.wants_body == whole.wants_body);
}

static int hex_value(char digit) {
    for (int value = 0; value < 16; value++)
        if (tolower((unsigned char)digit) == "0123456789abcdef"[value]) return value;
    return -1;
}

static void require_decoded(const char *target, const char *path) {
    require(*target == '/');
    for (; *target != ' ' && *target != '?'; path++) {
        int byte = (unsigned char)*target++;
        if (byte == '%') {
            require(hex_value(target[0]) >= 0 && hex_value(target[1]) >= 0);
            byte = 16 * hex_value(target[0]) + hex_value(target[1]);
            target += 2;
        }
        require(byte != 0 && byte == (unsigned char)*path);
    }
    require(strcmp(path, path[-1] == '/' ? "index.html" : "") == 0);
}

static void try_static(struct input text) {
    char *head = copy_string(take_bytes(&text, LONGEST_HEAD - 1));
    struct request *request = exact_block(sizeof *request);
    if (!parse(head, request)) {
        const char *method = request->wants_body ? "GET " : "HEAD ";
        require(strncmp(head, method, strlen(method)) == 0);
        require_decoded(head + strlen(method), request->path);
        require(strchr(media_type(request->path), '/'));
    }
    free(request);
    free(head);
}

/* One byte of the input may be repeated, which brings a short one to the limit on a head. */
void fuzz(struct input input) {
    const size_t before_end = take_below(&input, 256);
    const size_t repeats = take_below(&input, 16) == 1 ? LONGEST_HEAD - take_below(&input, 64) : 0;
    const struct input front = take_bytes(&input, take_below(&input, 64));
    const size_t size = front.size + repeats + input.size;

    uint8_t *text = memcpy(exact_block(size), front.data, front.size);
    memset(text + front.size, input.size ? *input.data : 'a', repeats);
    memcpy(text + front.size + repeats, input.data, input.size);
    try_http((struct input){text, size}, size - before_end % (size + 1));
    try_static((struct input){text, size});
    free(text);
}
